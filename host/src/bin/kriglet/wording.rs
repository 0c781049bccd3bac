//! The library's errors and notes, each with the options of this command that would help.

use kriglet_host::{Advice, Error, NoTable, Note, Refusal};

pub fn error(error: &Error) -> String {
    let Error::Refused(refusal) = error else { return error.to_string() };
    let advice = match refusal {
        Refusal::Ambiguous { is_date: true, .. } => "settle it with --dates day-first or --dates month-first",
        Refusal::Ambiguous { .. } => "settle it with --decimal point or --decimal comma",
        Refusal::OneClass { .. } | Refusal::LoneLabel { .. } | Refusal::TooManyClasses { .. } => {
            "if that column is not the target, name the target with --y"
        }
        Refusal::NoRows { .. } => "to start from nothing, give each input's --range",
        Refusal::NoRange { column } => &format!("give --range {column}=LOW:HIGH"),
        Refusal::NothingLearned => "give --window N, for the most readings that it is to hold",
        Refusal::NotFor { .. } => return refusal.to_string(),
        Refusal::Bounds { .. } => "change --bounds",
        Refusal::NoPointsOrStarts => "raise --points or --starts",
        Refusal::Knees { .. } => "change --knee",
        Refusal::TooFewRows { .. } => "--fixed needs only one",
        Refusal::FixedButIncomplete => "give --kernel and --noise with --fixed",
        Refusal::BudgetOrPoints => "give --flash or --cycles, without --points",
        Refusal::BudgetTooSmall { mean_only: true, .. } => "raise the budget",
        Refusal::BudgetTooSmall { .. } => "raise the budget, or try --mean-only",
        Refusal::UnitLimits { .. } => "change --max-error",
        Refusal::Tolerances { .. } => "change --tolerance",
        Refusal::NeedsTable { obstacle, has_tolerance } => {
            let option = if *has_tolerance { "--tolerance" } else { "--form table" };
            return match obstacle {
                NoTable::SumAsked => format!("{option} is for a table, but --form sum asks for none"),
                _ => format!("{option} is for a table, but {obstacle}"),
            };
        }
        Refusal::TableFailed(_) => "try a larger --tolerance, or --form sum",
        Refusal::BothFormsFailed { table, sum } => return format!("{table}, and {}", self::error(sum)),
        Refusal::SumTooLarge { chip, mean_only, could_be_table, .. } => &format!(
            "fit it with\n  kriglet fit DATA.csv -o MODEL.json --flash {}KiB {}{}",
            chip.flash_bytes() / 1024,
            target(chip, *mean_only),
            if *could_be_table { " --form sum" } else { "" },
        ),
        Refusal::NoSumAgrees => "fit it with a larger --noise",
        Refusal::FloatAbiOnRiscV => "for -mabi=ilp32, use --chip rv32 and no --float-abi",
        Refusal::ForeignFile(_) => "move it, or choose another --name or folder",
        Refusal::LearningFromMeans => "leave out --mean-only",
        Refusal::LearningInCSource => "use --lang c, or leave out --window and --adapt",
        Refusal::LearningOnTop => "fit it without --on-top",
        Refusal::AdaptingUncompressed => "fit it with --points M, or export this one with --window N",
        Refusal::Step => "change --step",
        Refusal::ReadingsWithoutLearning => "give --window N or --adapt",
        Refusal::TimedOut(_) => "allow more with --timeout",
    };
    format!("{refusal}; {advice}")
}

pub fn note(note: &Note) -> String {
    let advice = match &note.advice {
        None | Some(Advice::RaiseBudget { flash_bytes: None, cycles: None }) => return note.to_string(),
        Some(Advice::KeepFaults) => "--keep-all keeps them",
        Some(Advice::LeaveColumnOut) => "--x can leave it out",
        Some(Advice::TakeColumnIn) => "--x can make it an input",
        Some(Advice::Adapt) => "with --adapt the chip follows it",
        Some(Advice::SetPoints) => "--points sets that",
        Some(Advice::RaiseBudget { flash_bytes, cycles }) => {
            let flash = flash_bytes.map(|bytes| format!(" --flash {bytes}"));
            let cycles = cycles.map(|cycles| format!(" --cycles {cycles}"));
            &format!("the smallest such budget is{}{}", flash.unwrap_or_default(), cycles.unwrap_or_default())
        }
        Some(Advice::ExportAsBudgeted { chip, mean_only }) => {
            &format!("it holds with just {}", target(chip, *mean_only))
        }
        Some(Advice::InsistOnTable) => "--form table or --tolerance may still give one",
        Some(Advice::PredictFromOneKernel) => "`predict --form sum` gives the same",
        Some(Advice::WriteBlobsFor(chip)) => &format!("for C source, export each blob with --chip {chip}"),
        Some(Advice::ShrinkState) => "use a smaller --window, or fewer --points",
        Some(Advice::ExpectSmallerSteps) => {
            "if they never jump by much of their range, give a smaller --step"
        }
    };
    format!("{note}; {advice}")
}

/// The options for an export to this chip.
pub fn target(chip: impl std::fmt::Display, mean_only: bool) -> String {
    format!("--chip {chip}{}", if mean_only { " --mean-only" } else { "" })
}

//! The `kriglet` command.

use std::process::Stdio;

use crate::support::{Folder, assert_mentions, measured, succeed, synthetic};

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("data.csv", "Temp C,y\n0,1\n").write("queries.csv", "other,temp_c\n5,0\n6,1\n");
    folder.run("kriglet fit data.csv -o model.json --kernel rbf(1) --noise 0.5 --fixed");
    folder
}

#[test]
fn predict_matches_columns_by_name_and_prints_csv() {
    let printed = folder().run("kriglet predict model.json queries.csv");
    let [header, inside, outside] = printed.lines().collect::<Vec<_>>()[..] else { panic!("{printed}") };
    assert_eq!(header, "Temp C,mean,std,latent_std,outside");
    assert!(
        inside.ends_with(",0") && outside.starts_with("1,0.48522452777010") && outside.ends_with(",1"),
        "{printed}"
    );
}

#[test]
fn gram_and_sample_print_csv_and_draw() {
    let folder = folder();
    assert_eq!(folder.run("kriglet gram linear(1,1) queries.csv --picture gram.svg"), "26,31\n31,38\n");
    let sample = |seed: u8| {
        folder.run(&format!("kriglet sample fbm(0.5) --from -1 --count 2 --seed {seed} --picture sample.svg"))
    };
    assert!(
        sample(1).starts_with("x,sample0,sample1\n-1,") && sample(1) == sample(1) && sample(1) != sample(2)
    );
    assert_eq!(folder.run("kriglet sample model.json queries.csv").lines().count(), 3);
    assert!(["gram.svg", "sample.svg"].iter().all(|name| folder.read(name).starts_with("<svg")));
}

#[test]
fn fit_prints_a_leaderboard_json_or_rust() {
    let folder = Folder::new();
    folder.write_table("data.csv", &measured("eckerle4"));
    assert_mentions(
        folder.run("kriglet fit data.csv -o model.json"),
        &["held-out NLPD", "coverage", "\n* ", "kernel: "],
    );
    assert_mentions(
        folder.run("kriglet fit data.csv -o model.json --rust"),
        &["let kernel = kernel::Constant::<[f32; 1]>::new("],
    );
    let json: serde_json::Value =
        serde_json::from_str(&folder.run("kriglet fit data.csv -o model.json --json")).unwrap();
    assert!(
        json["kernel"].is_string()
            && json["leaderboard"][0]["held_out"]["nlpd"].is_f64()
            && json["log_marginal_likelihood"].is_f64()
    );
}

#[test]
fn the_same_seed_gives_the_same_model_on_any_number_of_threads() {
    let folder = Folder::new();
    folder
        .write_table("small.csv", &synthetic(60, 2, 1, |x| (x[0] * x[1], 0.1 * x[0])))
        .write_table("large.csv", &synthetic(3000, 1, 1, |x| (x[0].sqrt(), 0.1)));
    for arguments in ["small.csv --seed 7", "large.csv --kernel rbf --points 5"] {
        let [one, five] = ["1", "5"].map(|threads| {
            succeed(
                folder
                    .command(&format!("kriglet fit {arguments} -o model.json"))
                    .env("RAYON_NUM_THREADS", threads),
            );
            folder.read("model.json")
        });
        assert!(one == five, "{arguments}");
    }
}

#[test]
fn day_numbers_are_not_taken_for_seconds() {
    let folder = Folder::new();
    folder.write("log.csv", "when,y\n2024-02-01,1\n2024-02-13,2\n");
    folder.run("kriglet fit log.csv -o model.json --kernel rbf(1e6) --noise 0.5 --fixed");
    folder.write("days.csv", "when,y\n45323,1\n45335.5,2\n");
    for command in ["predict model.json days.csv", "fit days.csv -o unit.json --like model.json"] {
        assert_mentions(folder.fail(&format!("kriglet {command}")), &["days.csv, line 2", "day number"]);
    }
    folder.write("dates.csv", "when\n2024-02-01\n").write("seconds.csv", "when\n1706745600\n");
    let answer = |file: &str| {
        let printed = folder.run(&format!("kriglet predict model.json {file}"));
        printed.lines().last().unwrap().split_once(',').unwrap().1.to_owned()
    };
    assert_eq!(answer("dates.csv"), answer("seconds.csv"));
}

#[test]
fn too_many_starts_are_refused() {
    assert_mentions(
        folder().fail("kriglet fit data.csv -o new.json --starts 1000000000"),
        &["starts of a fit"],
    );
}

#[test]
fn nothing_is_lost_to_a_failure_or_a_slip() {
    let folder = folder();
    let model = folder.read("model.json");
    assert_mentions(folder.fail("kriglet fit data.csv -o model.json --y tmep"), &["no column `tmep`"]);
    assert_mentions(folder.fail("kriglet fit data.csv -o ./data.csv"), &["is an input"]);
    assert_mentions(folder.fail("kriglet report model.json -o model.json"), &["is an input"]);
    assert_mentions(
        folder.write("out/model.rs", "// mine").fail("kriglet export model.json --lang rust -o out"),
        &["not from an earlier export"],
    );
    assert!(folder.read("model.json") == model && folder.read("out/model.rs") == "// mine");
}

#[test]
fn missing_tools_are_named_with_their_remedy() {
    let folder = folder();
    let complaint = |line: &str| {
        String::from_utf8(folder.command(line).env("PATH", "").output().unwrap().stderr).unwrap()
    };
    assert_mentions(complaint("kriglet run model.json"), &["qemu-system-arm", "install it with"]);
    assert_mentions(complaint("kriglet export model.json --lang c -o out"), &["error", "rustup.rs"]);
    assert_mentions(complaint("kriglet export model.json --lang rust -o out"), &["note", "not measured"]);
    assert_mentions(folder.read("out/model.rs"), &["pub static KERNEL", "Rbf::unchecked([1.0])"]);
}

#[test]
fn standard_input_works_and_a_closed_pipe_ends_quietly() {
    let folder = folder();
    let table = std::fs::File::open(
        folder.write("many.csv", format!("temp c\n{}", "0.5\n".repeat(50_000))).path("many.csv"),
    )
    .unwrap();
    let mut child = folder
        .command("kriglet predict model.json -")
        .stdin(table)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_name_that_a_spreadsheet_would_run_stays_text() {
    let folder = Folder::new();
    folder
        .write("data.csv", "=cmd(),y\n0,1\n")
        .run("kriglet fit data.csv -o model.json --kernel rbf(1) --noise 1 --fixed");
    let printed = folder.run("kriglet predict model.json data.csv");
    assert!(
        printed.starts_with("'=cmd(),mean")
            && folder.write("again.csv", &printed).run("kriglet predict model.json again.csv") == printed
    );
}

#[test]
#[cfg(unix)]
fn an_output_may_be_a_link_a_pipe_or_standard_output() {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
    let (folder, options) = (folder(), "--kernel rbf(1) --noise 0.5 --fixed");
    let (model, fit) =
        (folder.read("model.json"), |output: &str| format!("kriglet fit data.csv -o {output} {options}"));
    folder.write("deep/old.json", "stale");
    std::fs::set_permissions(folder.path("deep/old.json"), std::fs::Permissions::from_mode(0o600)).unwrap();
    for (link, target) in [("deep/link", "old.json"), ("deep/dangling", "new.json")] {
        symlink(target, folder.path(link)).unwrap();
        folder.run(&fit(link));
        assert!(folder.path(link).is_symlink() && folder.read(&format!("deep/{target}")) == model);
    }
    assert_eq!(folder.path("deep/old.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);

    folder.run("mkfifo pipe");
    let reader = std::thread::scope(|scope| {
        let reader = scope.spawn(|| folder.read("pipe"));
        folder.run(&fit("pipe"));
        reader.join().unwrap()
    });
    assert!(reader == model && folder.path("pipe").metadata().unwrap().file_type().is_fifo());

    assert!(folder.run(&fit("-")) == model && !folder.path("-").exists());
    let data = std::fs::File::open(folder.path("data.csv")).unwrap();
    let refused =
        folder.command(&format!("kriglet fit - -o data.csv {options}")).stdin(data).output().unwrap();
    assert_mentions(String::from_utf8_lossy(&refused.stderr), &["is an input"]);
    assert_eq!(folder.read("data.csv"), "Temp C,y\n0,1\n");
}

#[test]
#[cfg(target_os = "linux")]
fn an_output_that_is_a_device_stays_one() {
    use std::os::unix::fs::FileTypeExt;
    let folder = folder();
    // Nodes of our own for the null device, and for the one that is always full.
    for node in ["null c 1 3", "full c 1 7"] {
        if !folder.command(&format!("mknod {node}")).output().unwrap().status.success() {
            return eprintln!("skipped: mknod is not permitted here");
        }
    }
    if let Err(error) = std::fs::File::open(folder.path("null")) {
        return eprintln!("skipped: devices are not permitted in the scratch folder ({error})");
    }
    let fit = |output: &str| format!("kriglet fit data.csv -o {output} --kernel rbf(1) --noise 0.5 --fixed");
    folder.run(&fit("null"));
    assert_mentions(folder.fail(&fit("full")), &["full", "No space left"]);
    assert!(
        ["null", "full"].iter().all(|name| folder
            .path(name)
            .metadata()
            .unwrap()
            .file_type()
            .is_char_device())
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_fit_that_is_killed_as_it_writes_leaves_no_file_behind() {
    use std::os::unix::process::ExitStatusExt;
    const FILE_TOO_LARGE: i32 = 25;
    let folder = folder();
    let files = || std::fs::read_dir(folder.path("")).unwrap().count();
    let (model, before) = (folder.read("model.json"), files());
    // With this limit the first write brings a signal, which gives no more chance to tidy up than Ctrl-C does.
    let script = "ulimit -c 0; ulimit -f 0; exec kriglet fit data.csv -o model.json --kernel 'rbf(2)' --noise 1 --fixed";
    let status = folder.command("sh -c").arg(script).output().unwrap().status;
    assert_eq!(status.signal(), Some(FILE_TOO_LARGE));
    assert!(files() == before && folder.read("model.json") == model);
}

#[test]
fn fit_export_and_the_report_each_say_what_the_model_costs() {
    let folder = Folder::new();
    folder.write_table("data.csv", &measured("pontius"));
    assert_mentions(
        folder.run("kriglet fit data.csv -o model.json --chip m0"),
        &["on an m0: a table of", "in integers", "bytes", "cycles"],
    );
    let exported = succeed(folder.command("kriglet export model.json --lang rust -o .").env("PATH", ""));
    assert_mentions(exported, &["a table of", "in f32", "bytes", "cycles"]);
    folder.run("kriglet report model.json -o report.html");
    assert_mentions(
        folder.read("report.html"),
        &["On the chip", "pieces in integers", "cycles a prediction"],
    );
}

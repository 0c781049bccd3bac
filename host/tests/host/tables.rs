//! Tables as people save them.

use kriglet_host::table::{Dataset, DateOrder, DecimalMark, Dialect, Selection, Table};

use proptest::prelude::*;

use crate::support::{assert_mentions, seeded};

fn read_as(bytes: impl AsRef<[u8]>, dialect: Dialect) -> kriglet_host::Result<Dataset> {
    Table::parse(bytes.as_ref(), "data.csv", dialect)?.dataset(&Selection::default())
}

fn read(bytes: impl AsRef<[u8]>) -> kriglet_host::Result<Dataset> {
    read_as(bytes, Dialect::default())
}

#[test]
fn every_way_of_saving_a_table_gives_the_same_numbers() {
    const CLEAN: &str = "temp,gain\n1.5,-0.25\n20,1200.5\n3,0.001\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        CLEAN.to_owned(),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "    "),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n,,\n\n"),
        format!("\u{feff}{CLEAN}"),
        format!("Bench 3\nRun of 2024, morning\n\n{CLEAN}"),
        format!("# logger v2, \"beta\n{CLEAN}# end\n"),
        format!("sep=,\n{CLEAN}"),
        format!("# {CLEAN}"),
        "#,temp,gain\n1,1.5,-0.25\n2,20,1200.5\n3,3,0.001\n".into(),
        "id,temp,gain\n#9,1.5,-0.25\nA1,20,1200.5\n#11,3,0.001\n".into(),
        "note,temp,gain\n\"two\nlines\",1.5,-0.25\nok,20,1200.5\nok,3,0.001\n".into(),
        CLEAN.replace("gain\n", "gain\n(°C),(dB)\n"),
        "\"temp\",\"gain\"\n\"1.5\",\"−0.25\"\n\"20\",\"1,200.5\"\n\"3\",\"1E-3\"".into(),
        ",temp,gain\n0,1.5,-0.25\n1,20,1200.5\n2,3,0.001\n".into(),
        "temp,note,gain\n1.5,ok,-0.25\n20,\"a, b\",1200.5\n7,gap,N/A\n3,,0.001\n".into(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let data = read(bytes).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(
            (data.inputs().names(), data.targets().names()),
            (&["temp".to_owned()][..], &["gain".to_owned()][..]),
            "{text}"
        );
        assert_eq!(
            [data.inputs().columns(), data.targets().columns()].concat(),
            [[1.5, 20.0, 3.0], [-0.25, 1200.5, 0.001]],
            "{text}"
        );
    }
    assert_eq!(read("1.5,2\n3,4\n").unwrap().inputs().columns(), [[1.5, 3.0]]);
}

#[test]
fn what_instruments_write_is_read() {
    let preamble = "LabVIEW Measurement\t\nWriter_Version\t2\nSeparator\tTab\nDate\t2024/03/25\n***End_of_Header***\t\n\t\n\
        Channels\t2\t\t\nSamples\t6\t6\t\nDate\t2024/03/25\t2024/03/25\t\nY_Unit_Label\tVolts\tVolts\t\n\
        X0\t0.0E+0\t0.0E+0\t\nDelta_X\t1.0\t1.0\t\n***End_of_Header***\t\t\t\nX_Value\tForce\tAccel\tComment\n";
    let short_preamble =
        "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\nX_Value\tForce\tAccel\tComment\n";
    // Each row has its number in place of `@`.
    for (head, row, names) in [
        (short_preamble, "\t@.5\t@.25", &["Force", "Accel"][..]),
        (preamble, "\t@.5\t@.25", &["Force", "Accel"]),
        (preamble, "@,0\t@,5\t@,25", &["X_Value", "Force", "Accel"]),
        ("X,CH1,Start,Increment,\nSequence,Volt,-1.0e-03,2.0e-05\n", "@.5,@25e-2,", &["X", "CH1"]),
        ("x-axis,1\nsecond,Volt\n", "+@.5E+00,+@.25E+00", &["x-axis", "1"]),
        ("Model,MSO44\nRecord Length,6\n\nTIME,CH1\n", "@.5,@.25", &["TIME", "CH1"]),
        ("Operator,Smith\ntemp,gain\n", "@.5,@.25", &["temp", "gain"]),
        ("5V,12V\n", "@.5,@.25", &["5V", "12V"]),
        ("", "03/25/2024 09:15:1@ @.5C, @.25C", &["x0", "x1", "x2", "x3"]),
        ("t;rh\n", "@,5 °C;@,25%", &["t", "rh"]),
    ] {
        let rows: String = (1..=6).map(|number| row.replace('@', &number.to_string()) + "\n").collect();
        let data = read(format!("{head}{rows}")).unwrap_or_else(|error| panic!("{head}{row}: {error}"));
        assert_eq!([data.inputs().names(), data.targets().names()].concat(), names);
        assert_eq!(data.inputs().columns().last().unwrap(), &[1.5, 2.5, 3.5, 4.5, 5.5, 6.5], "{row}");
        assert_eq!(data.targets().columns(), [[1.25, 2.25, 3.25, 4.25, 5.25, 6.25]], "{row}");
    }
}

#[test]
fn a_column_keeps_to_one_unit_and_labels_stay_text() {
    let table = |cells: [&str; 6]| {
        let rows: String =
            cells.iter().enumerate().map(|(row, cell)| format!("{cell},{row},{row}\n")).collect();
        read(format!("range,x,y\n{rows}"))
    };
    let volts = table(["1V", "2V", "3e1V", "0", "5V", "6V"]).unwrap();
    assert_eq!(volts.inputs().columns()[0], [1.0, 2.0, 30.0, 0.0, 5.0, 6.0]);
    assert_mentions(volts.inputs().notes().concat(), &["`range` is read as numbers in V"]);
    assert_mentions(
        table(["1V", "2V", "3V", "4mV", "5V", "6V"]).unwrap_err(),
        &["line 5", "`4mV` is not a number in V"],
    );
    for labels in [["1x", "10x"], ["5V", "12V"], ["1mA", "1A"], ["low", "high"]] {
        let text = format!("range\tx\n{}", format!("{}\t1\n{}\t2\n", labels[0], labels[1]).repeat(3));
        let rows = Table::parse(text.as_bytes(), "data.csv", Dialect::default()).unwrap().all_rows().unwrap();
        assert_mentions(rows.notes().concat(), &["`range` holds text"]);
    }
}

#[test]
fn a_single_column_is_not_split_at_its_decimal_commas() {
    let table = Table::parse(b"Air Temp\n1,5\n20,25\n", "queries.csv", Dialect::default()).unwrap();
    assert_eq!(table.rows(&["air_temp".into()], None).unwrap().columns(), [[1.5, 20.25]]);
}

#[test]
fn what_is_left_out_is_named() {
    let data = read("id,x,y\na,1,2\nb,,3\n\nc,4,NaN\nd,5,6\n").unwrap();
    assert_mentions(
        data.inputs().notes().join("\n"),
        &["`id` holds text", "2 rows with a missing value, at line 3, 5"],
    );
}

#[test]
fn a_total_under_the_rows_is_no_reading() {
    let data = read("id,x,y\ntotal,1,2\nb,3,4\nc,5,6\nTotal:,9,12\nAverage,3,4\n").unwrap();
    assert_eq!(data.inputs().columns(), [[1.0, 3.0, 5.0]]);
    assert_mentions(data.inputs().notes().concat(), &["2 rows as a total, at line 5, 6"]);
}

#[test]
fn dates_and_times_become_seconds() {
    for (first, second) in [
        ("2024-02-01", "2024-02-13"),
        ("2024-02-01T01:00:00+01:00", "2024-02-13T00:00:00Z"),
        ("01/02/2024 00:00", "13/02/2024 00:00"),
        ("2/1/2024 12:00:00 AM", "2/13/2024 12:00:00 AM"),
        ("01.02.2024", "13.02.2024"),
    ] {
        let data = read(format!("when,y\n{first},1\n{second},2\n")).unwrap();
        assert_eq!(data.inputs().columns(), [[1_706_745_600.0, 1_707_782_400.0]], "{first}");
        assert_eq!(data.inputs().cells(0).collect::<Vec<_>>(), ["2024-02-01T00:00:00Z"]);
    }
    assert_eq!(read("when,y\n9:30,1\n10:00:01.5,2\n").unwrap().inputs().columns(), [[34_200.0, 36_001.5]]);
}

#[test]
fn what_is_ambiguous_is_refused_with_the_option_that_settles_it() {
    let (number, date) = ("x;y\n1,234;1\n5;2\n", "x,y\n01/02/2024,1\n03/04/2024,2\n");
    assert_mentions(
        crate::wording::error(&read(number).unwrap_err()),
        &["line 2, column `x`", "`1,234`", "--decimal"],
    );
    assert_mentions(crate::wording::error(&read(date).unwrap_err()), &["line 2, column `x`", "--dates"]);
    assert_eq!(
        read_as(number, Dialect { decimal: Some(DecimalMark::Point), dates: None })
            .unwrap()
            .inputs()
            .columns()[0][0],
        1234.0
    );
    assert_eq!(
        read_as(date, Dialect { decimal: None, dates: Some(DateOrder::DayFirst) })
            .unwrap()
            .inputs()
            .columns()[0][0],
        1_706_745_600.0
    );
}

#[test]
fn mistakes_name_their_line_and_column() {
    for (text, parts) in [
        ("x,y\n1,2\n\n3,4O\n5,6\n7,8\n", &["data.csv, line 4, column `y`", "`4O` is not a number"][..]),
        ("x,y\n1,4O\n5,6\n7,8\n", &["line 2, column `y`", "`4O` is not a number"]),
        ("x,y\n1,2\n3,inf\n", &["line 3", "not finite"]),
        ("x,y\n1,2\n3,4,5\n6,7\n", &["line 3 has 3 cells"]),
        ("x,note,y\n1,ok,2\n3,\"retest,4\n5,ok,6\n", &["line 3 opens a quote"]),
        ("x,note,y\n1,ok,2\n3,\",4\n5,\",6\n7,ok,8\n", &["line 3 opens a quote"]),
        ("x,x,y\n1,2,3\n", &["`x` names two"]),
        ("x,y\n", &["no rows of numbers"]),
        ("y\n1\n2\n", &["needs an input and a target"]),
        ("PK\u{3}\u{4}\0\0", &["not a text table"]),
    ] {
        assert_mentions(crate::wording::error(&read(text).unwrap_err()), parts);
    }
    assert_mentions(read("1,".repeat(5000)).unwrap_err(), &["columns in a table"]);
}

#[test]
fn a_first_row_of_missing_values_is_not_the_header() {
    let data = read("temp,gain\nNaN,n/a\n1,2\n3,4\n").unwrap();
    assert_eq!((data.inputs().names(), data.inputs().len()), (&["temp".to_owned()][..], 2));
    assert_mentions(data.inputs().notes().join("\n"), &["missing value, at line 2"]);
    let single = Table::parse(b"temp\nNaN\n1\n3\n", "data.csv", Dialect::default()).unwrap();
    assert_eq!(single.names(), ["temp"]);
}

#[test]
fn excels_own_encoding_keeps_its_letters() {
    let data = read(b"Z\xe4hler,T (\xb0C)\n1,20.5\n2,21\n").unwrap();
    assert_eq!([data.inputs().names(), data.targets().names()].concat(), ["Zähler", "T (°C)"]);
}

proptest! {
    #![proptest_config(seeded(2_000))]

    #[test]
    fn every_row_is_used_or_named_or_the_file_is_refused(
        slips in prop::collection::vec((1..13usize, 0..3usize, 0..9usize), 0..4),
        has_labels in any::<bool>(),
    ) {
        const SLIPS: [&str; 9] = ["#DIV/0!", "#12", "# old", "// 4", "\"", "\"retest", "NA", "", "#N/A"];
        let row = |line: usize| [if has_labels { format!("A{line}") } else { line.to_string() }, line.to_string(), format!("{line}.5")];
        let mut rows: Vec<[String; 3]> = (1..=13).map(row).collect();
        rows[0] = ["id", "x", "y"].map(String::from);
        slips.into_iter().for_each(|(row, column, slip)| rows[row][column] = SLIPS[slip].into());
        if let Ok(data) = read(rows.iter().map(|row| row.join(",") + "\n").collect::<String>()) {
            let used = (0..data.inputs().len()).map(|row| data.inputs().describe(row).split('(').next().unwrap().to_owned());
            let listed = data.inputs().notes().iter().filter_map(|note| Some(note.split_once("at line")?.1.to_owned()));
            let said = used.chain(listed).collect::<Vec<_>>().join(" ");
            let is_named = |line: usize| said.split(|c: char| !c.is_ascii_digit()).any(|word| word == line.to_string());
            let lost = (1..=13).filter(|&line| rows[line - 1].iter().any(|cell| !cell.is_empty()) && !is_named(line));
            // The one line that is neither is the header.
            prop_assert!(lost.count() <= 1, "{rows:?}: {said}");
        }
    }
}

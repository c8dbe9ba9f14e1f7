//! Files as people save them, files that could mean two things, and files that are noise.

use proptest::{prelude::*, test_runner::RngSeed};
use trimsail_engine::calendar;

use super::{
    error::{MAX_COLUMNS, MAX_ROW_MIB},
    *,
};

const CLEAN: &str = "time,rps\n2027-01-14T08:00:00Z,1200.5\n2027-01-14T20:30:00Z,7\n";

fn read_with(
    text: &str,
    zone: &str,
    adjust: impl FnOnce(&mut Options),
) -> Result<Vec<String>, String> {
    let zone = calendar::zone(zone).unwrap();
    let mut options = Options {
        column: None,
        input: "load",
        zone: &zone,
        decimal: None,
        date_order: None,
    };
    adjust(&mut options);
    Ok(read(text, &options)
        .map_err(|error| error.to_string())?
        .samples
        .iter()
        .map(|(at, value)| format!("{at} {value:?}"))
        .collect())
}

fn samples(text: &str) -> Result<Vec<String>, String> {
    read_with(text, "UTC", |_| {})
}

#[test]
fn a_file_as_people_save_it_reads_as_the_clean_one() {
    let clean = samples(CLEAN).unwrap();
    assert_eq!(
        clean,
        [
            "2027-01-14T08:00:00Z Some(1200.5)",
            "2027-01-14T20:30:00Z Some(7.0)"
        ]
    );
    for text in [
        "1799913600,1200.5\n1799958600,7",
        "\"Time\",\"sum(rate(x[1m]))\"\r\n1799913600000,1200.5\r\n1799958600000,7\r\n",
        "t,v\r1799913600.000,1.2005e3\r1799958600000000000,7000m\r",
        "sep=;\nZeit;Last\n14.01.2027 08:00;1.200,5\n14.01.2027 20:30;7\n",
        "Load report;\nExported;2027-02-01\n;\nTime;Load\n\n2027-01-14 20:30:00;7\n;\n2027-01-14 08:00:00;1 200,5\n",
        "2027-02-01\ntime\tv\n2027/01/14 08:00\t1200.5\n2027/01/14 20:30\t7\nTotal\t1207.5\n",
        "Load\n1/14/27 8:00 AM,\"1,200.5\"\n1/14/27 8:30 PM,7\n",
        "v|at\n1200.5|14-Jan-2027 08:00\n7|Thu, January 14, 2027 20:30 UTC\n",
        "Date,Time,Value,\n2027-01-14,8:00,1200.5,\n2027-01-14,20:30,7,\n",
        ",time,job,v\n0,2027-01-14 09:00:00+01:00,web,1200.5\n1,2027-01-14 20:30:00 +0000 UTC,web,7\n",
        "time,cpu,Load\n2027-01-14T08:00Z,1,1200.5\n# a remark\ntime,cpu,Load\n2027-01-14T20:30Z,1,7\n2027-01-14T20:30Z,1,7",
    ] {
        assert_eq!(samples(text).as_ref(), Ok(&clean), "{text}");
    }
}

#[test]
fn a_missing_value_is_not_zero() {
    let read = samples(
        "time,v\n2027-01-14,\n2027-01-15,NaN\n2027-01-15 12:00,#DIV/0!\n2027-01-16,0\n2027-01-17\n",
    )
    .unwrap();
    let values: Vec<_> = read.iter().map(|sample| &sample[21..]).collect();
    assert_eq!(values, ["None", "None", "None", "Some(0.0)", "None"]);
}

#[test]
fn a_count_of_bytes_is_not_taken_for_the_time() {
    assert_eq!(
        samples("bytes,time\n2000000000,1799913600").unwrap(),
        ["2027-01-14T08:00:00Z Some(2000000000.0)"]
    );
    assert_eq!(
        samples("1799913600,2000000000").unwrap(),
        ["2027-01-14T08:00:00Z Some(2000000000.0)"]
    );
}

#[test]
fn what_is_wrong_or_could_mean_two_things_names_its_line_and_cause() {
    for (text, expected) in [
        ("", "it is empty"),
        ("t,v\n0,1\n60,2", "line 2: there is no time in \"0,1\""),
        (
            "t,v\n46401.33,1",
            "line 2: \"46401.33,1\" starts with what may be a spreadsheet's day number",
        ),
        (
            "t,v\n01/02/2027,1",
            "line 2: \"01/02/2027\" could start with the day or the month",
        ),
        (
            "t;v\n2027-01-14;1.234",
            "line 2: \"1.234\" could be 1.234 or 1234",
        ),
        (
            "t;v\n2027-01-14;1.5\n2027-01-15;2,5",
            "line 3: \"2,5\" has another decimal mark",
        ),
        (
            "t,v\n2027-01-14,1,5",
            "line 2: it has more cells than there are columns",
        ),
        (
            "t,v\r\n2027-01-14,1\r\n\r\n\r\n2027-01-15,1.2 K",
            "line 5: \"1.2 K\" is not a number",
        ),
        (
            "t,v\n2027-01-14,1\n2027-01-14,2",
            "line 3: line 2 has another value",
        ),
        (
            "t,v\n2027-02-30,1\n2027-03-01,2",
            "line 2: \"2027-02-30\" is not a time",
        ),
        (
            "t,v\n2027-01-14,1\nlater,2\n2027-01-16,3",
            "line 3: \"later\" is not a time",
        ),
        (
            "t,a,b\n2027-01-14,1,2",
            "line 1: it has several columns of values (\"a\", \"b\")",
        ),
        (
            "2027-01-14\n2027-01-15",
            "line 1: it has a time but no value",
        ),
        ("t,v\n2027-01-14,null", "no row has a value"),
    ] {
        let error = samples(text).unwrap_err();
        assert!(error.starts_with(expected), "{text:?} gave {error}");
    }
}

#[test]
fn options_settle_what_the_file_leaves_open() {
    let read = read_with("t;a;b\n01/02/2027;5;1.234", "Europe/Berlin", |options| {
        (options.column, options.decimal) = (Some("B"), Some(Decimal::Comma));
        options.date_order = Some(DateOrder::DayFirst);
    });
    assert_eq!(read.unwrap(), ["2027-01-31T23:00:00Z Some(1234.0)"]);
}

#[test]
fn a_repeated_hour_is_read_in_the_order_of_its_rows_and_a_skipped_one_is_refused() {
    let mut rows = [
        "2027-10-31 01:30,1",
        "2027-10-31 02:30,2",
        "2027-10-31 02:30,3",
        "2027-10-31 03:30,4",
    ];
    for _ in 0..2 {
        let read = read_with(&rows.join("\n"), "Europe/Berlin", |_| {}).unwrap();
        assert_eq!(
            read[1..3],
            [
                "2027-10-31T00:30:00Z Some(2.0)",
                "2027-10-31T01:30:00Z Some(3.0)"
            ]
        );
        rows.reverse();
    }
    assert!(
        read_with("2027-03-28 02:30,1", "Europe/Berlin", |_| {})
            .unwrap_err()
            .contains("the clocks skip")
    );
}

#[test]
fn too_many_columns_are_refused() {
    let row = |columns: usize| format!("2027-01-14,1{}", ",".repeat(columns - 2));
    assert!(samples(&row(MAX_COLUMNS)).is_ok());
    assert!(
        samples(&row(MAX_COLUMNS + 1))
            .unwrap_err()
            .contains("limit of 1000 columns")
    );
}

#[test]
fn a_row_is_read_up_to_the_limit_and_refused_past_it() {
    let limit = (MAX_ROW_MIB << 20) as usize;
    let file = |row_bytes: usize| {
        let label = "x".repeat(row_bytes - "2027-01-15,2,\n".len());
        format!("time,load,label\n2027-01-14,1,\n\n2027-01-15,2,{label}\n2027-01-16,3,\n")
    };
    assert_eq!(samples(&file(limit)).unwrap().len(), 3);

    let refusal = samples(&file(limit + 1)).unwrap_err();
    assert!(
        refusal.starts_with("line 4: the row is longer than the limit of 1 MiB"),
        "{refusal}"
    );
}

#[test]
fn a_huge_row_is_refused_whatever_it_is_made_of() {
    for piece in [",", ";", "é", "\"\n\",,,,"] {
        let huge = piece.repeat((2 << 20) / piece.len());
        let refusal = samples(&format!("{CLEAN}{huge}")).unwrap_err();
        assert!(
            refusal.starts_with("line 4: the row is longer"),
            "{piece:?}: {refusal}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn noise_gives_ordered_finite_samples_or_a_printable_message(
        text in r#"((2027-0[13]-28|1799913600|[0-9]{1,4}|0?2:30|Jan|PM|UTC|NaN|9999-12-31|e308|time|é|\x1b|[-+./:TZ" #]){0,3}[,,;\t\n\n\r]){0,14}"#,
    ) {
        let zone = calendar::zone("Europe/Berlin").unwrap();
        match read(&text, &Options { column: None, input: "x", zone: &zone, decimal: None, date_order: None }) {
            Ok(table) => {
                prop_assert!(table.samples.is_sorted_by(|a, b| a.0 < b.0));
                prop_assert!(table.samples.iter().filter_map(|(_, value)| *value).all(f64::is_finite));
            }
            Err(error) => prop_assert!(!error.to_string().contains(char::is_control)),
        }
    }

    #[test]
    fn rows_in_any_order_and_dialect_give_back_their_numbers(
        rows in prop::collection::vec(0..10_000_000u32, 1..8).prop_flat_map(|values| {
            Just(values.into_iter().enumerate().collect::<Vec<_>>()).prop_shuffle()
        }),
        (separator, mark) in prop::sample::select(vec![(",", "."), (";", ","), (";", "."), ("\t", ",")]),
        format in prop::sample::select(vec!["%s", "%s000", "%FT%TZ", "%F %R", "%d.%m.%Y %T", "%m/%d/%Y %I:%M %p"]),
    ) {
        let at = |index: usize| jiff::Timestamp::from_second(1_799_913_600 + 18_000 * index as i64).unwrap();
        let line = |&(index, cents): &(usize, u32)| {
            format!("{}{separator}{}{mark}{:02}\n", at(index).strftime(format), cents / 100, cents % 100)
        };
        let mut expected: Vec<_> =
            rows.iter().map(|&(index, cents)| format!("{} {:?}", at(index), Some(f64::from(cents) / 100.0))).collect();
        expected.sort();
        prop_assert_eq!(samples(&rows.iter().map(line).collect::<String>()), Ok(expected));
    }
}

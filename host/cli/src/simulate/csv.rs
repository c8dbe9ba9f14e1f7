//! The result as CSV, with one row for each change.

use trimsail_simulate::Report;

use crate::output::plain;

pub fn write(report: &Report) -> anyhow::Result<String> {
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["at", "from", "to", "reason", "scaler", "min", "max", "file"])?;
    for version in report.versions() {
        for change in &version.changes {
            let min = change.range.map(|range| range.to.min);
            let max = change.range.map(|range| range.to.max);
            let [reason, scaler, file] =
                [change.reason, change.scaler, version.file].map(escape_formula);
            table.serialize((
                change.at,
                change.from,
                change.to,
                reason,
                scaler,
                min,
                max,
                file,
            ))?;
        }
    }
    Ok(String::from_utf8(table.into_inner()?)?)
}

/// Keeps a spreadsheet from running the text as a formula.
fn escape_formula(text: &str) -> String {
    let text = plain(text);
    if text.starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}

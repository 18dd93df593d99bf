//! Latency in HdrHistogram's percentile format, in milliseconds, as its plotter expects.

use std::fmt::Write;

use photofinish_judge::CellResult;
use photofinish_load::Latency;
use photofinish_model::files::file_name;

use super::ReportFile;

/// The rows for each halving of the distance to 100 %. The plotter lines files up row by row, so
/// this has to be HdrHistogram's own default.
const TICKS: f64 = 5.0;

/// `None` for a cell that has no latency.
pub fn hgrm(cell: &CellResult) -> Option<ReportFile> {
    Some(ReportFile {
        path: format!("hgrm/{}.hgrm", file_name(&cell.id)),
        text: distribution(&cell.pooled.latency)?,
    })
}

fn distribution(latency: &Latency) -> Option<String> {
    let (summary, total) = (latency.summary()?, latency.len());
    let [mean, deviation, max] = [summary.mean, summary.stdev, summary.max].map(|us| us / 1e3);
    let mut out = format!(
        "{:>12} {:>14} {:>10} {:>14}\n\n",
        "Value", "Percentile", "TotalCount", "1/(1-Percentile)"
    );
    let (mut percentile, mut seen) = (0.0, 0);
    for (us, count) in latency.distribution() {
        seen += count;
        while 100.0 * seen as f64 / total as f64 >= percentile {
            let (ms, share) = (us / 1e3, percentile / 100.0);
            let _ = writeln!(
                out,
                "{ms:12.3} {share:2.12} {seen:10} {:14.2}",
                1.0 / (1.0 - share)
            );
            let halvings = (100.0 / (100.0 - percentile)).log2().floor() + 1.0;
            percentile += 100.0 / (TICKS * halvings.exp2());
            // The steps shrink for ever and never reach 100 %.
            if seen == total || percentile > 100.0 - 1e-9 {
                break;
            }
        }
    }
    let _ = writeln!(out, "{max:12.3} {:2.12} {total:10}", 1.0);
    let _ = writeln!(
        out,
        "#[Mean    = {mean:12.3}, StdDeviation   = {deviation:12.3}]"
    );
    let _ = writeln!(out, "#[Max     = {max:12.3}, Total count    = {total:12}]");
    if let bounds @ 1.. = latency.given_up() {
        let _ = writeln!(
            out,
            "#[Lower bounds: {bounds} requests timed out or were never sent]"
        );
    }
    Some(out)
}

//! The progress of a download, where standard error is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

#[derive(Default)]
pub(crate) struct DownloadBar(Option<ProgressBar>);

impl DownloadBar {
    pub(crate) fn show(&mut self, done: u64, total: Option<u64>, ended: bool) {
        if ended {
            self.0 = None;
            return;
        }
        let bar = self.0.get_or_insert_with(|| {
            let template = match total {
                Some(_) => "{bar:20} {bytes} of {total_bytes}, {eta} left",
                None => "{bytes}",
            };
            ProgressBar::new(total.unwrap_or(0))
                .with_style(ProgressStyle::with_template(template).expect("a valid template"))
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(done);
    }
}

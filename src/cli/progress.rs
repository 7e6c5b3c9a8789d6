//! A progress bar on standard error, which shows only on a terminal and only once the work is long.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::terminal;

const SHOW_AFTER: Duration = Duration::from_millis(500);

pub(super) struct Progress(ProgressBar);

impl Progress {
    /// `things` says what is counted, such as `functions`.
    pub fn new(things: &str) -> Self {
        let style = ProgressStyle::with_template(&format!("{{wide_bar}} {{pos}}/{{len}} {things}, {{eta}} left"));
        Self(ProgressBar::hidden().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())))
    }

    /// One more of `total` is done.
    pub fn advance(&self, total: usize) {
        if self.0.is_hidden() && self.0.elapsed() > SHOW_AFTER {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.set_length(total as u64);
        self.0.inc(1);
    }

    /// Writes a line to standard error, above the bar.
    pub fn say(&self, line: &str) {
        self.0.suspend(|| terminal::say(line));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

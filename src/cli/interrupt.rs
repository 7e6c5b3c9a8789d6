//! Cleans up when a signal ends the command.

use std::sync::{Mutex, MutexGuard, PoisonError};

static POSTPONED: Mutex<()> = Mutex::new(());

/// Delays signal handling until the guard is dropped, so that short work can remove its own temporary file.
pub(super) fn postpone() -> MutexGuard<'static, ()> {
    clean_up_on_signal();
    POSTPONED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on, a signal first ends `blame`'s children and removes its files. The process then dies of that signal.
#[cfg(unix)]
pub(super) fn clean_up_on_signal() {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

    static STARTED: std::sync::Once = std::sync::Once::new();
    STARTED.call_once(|| {
        // A signal that the caller has us ignore, as `nohup` does, stays ignored. Where we cannot tell, that is SIGHUP.
        let ignored = ignored_signals().unwrap_or(1 << (SIGHUP - 1));
        let wanted = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter().filter(|signal| ignored >> (signal - 1) & 1 == 0);
        let Ok(mut signals) = signal_hook::iterator::Signals::new(wanted) else { return };
        std::thread::spawn(move || {
            if let Some(signal) = signals.forever().next() {
                let _no_more_files = POSTPONED.lock();
                crate::blame::abandon_work();
                _ = signal_hook::low_level::emulate_default_handler(signal);
                std::process::exit(128 + signal);
            }
        });
    });
}

#[cfg(not(unix))]
pub(super) fn clean_up_on_signal() {}

/// One bit for each signal, from Linux's `/proc`.
#[cfg(unix)]
fn ignored_signals() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?.trim(), 16).ok()
}

//! Tracks child processes and temporary folders, so that a signal handler can clean them up.
//!
//! Each child leads a process group, because llvm-reduce and wrapper scripts have children of their own.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{env, fs, io, thread};

/// Set for our children. A mirlane among their descendants keeps its own children in the group that it is in.
const IN_GROUP: &str = "MIRLANE_IN_PROCESS_GROUP";

struct InUse {
    children: Vec<u32>,
    folders: Vec<PathBuf>,
}

static IN_USE: Mutex<InUse> = Mutex::new(InUse { children: Vec::new(), folders: Vec::new() });

fn in_use() -> MutexGuard<'static, InUse> {
    IN_USE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A temporary folder, which is removed when dropped.
pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn new() -> io::Result<Self> {
        let mut in_use = in_use();
        let path = tempfile::Builder::new().prefix("mirlane-").tempdir()?.keep();
        in_use.folders.push(path.clone());
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let mut in_use = in_use();
        _ = fs::remove_dir_all(&self.0);
        in_use.folders.retain(|folder| *folder != self.0);
    }
}

/// Runs `command` to its end, and collects its standard output.
pub(super) fn output(command: &mut Command) -> io::Result<Output> {
    output_within(command, None).map(|(output, _)| output)
}

/// Like [`output`], but kills the command once `time_limit` has passed, and says whether it did.
pub(super) fn output_within(command: &mut Command, time_limit: Option<Duration>) -> io::Result<(Output, bool)> {
    if env::var_os(IN_GROUP).is_none() {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        command.env(IN_GROUP, "1");
    }
    let child = {
        let mut in_use = in_use();
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
        in_use.children.push(child.id());
        child
    };
    let id = child.id();
    let (has_ended, ending) = mpsc::channel::<()>();
    let result = thread::scope(|scope| {
        let watch = move |limit| ending.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) && kill(id);
        let watchdog = time_limit.map(|limit| scope.spawn(move || watch(limit)));
        let output = child.wait_with_output();
        drop(has_ended);
        let was_killed = watchdog.is_some_and(|watchdog| watchdog.join().unwrap_or(false));
        output.map(|output| (output, was_killed))
    });
    in_use().children.retain(|&child| child != id);
    result
}

/// Kills a child with its descendants, and returns whether that worked.
#[cfg(unix)]
fn kill(child: u32) -> bool {
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};

    let kill = |child| kill_process_group(child, Signal::KILL).or_else(|_| kill_process(child, Signal::KILL));
    Pid::from_raw(child as i32).is_some_and(|child| kill(child).is_ok())
}

#[cfg(not(unix))]
fn kill(child: u32) -> bool {
    Command::new("taskkill").args(["/F", "/T", "/PID", &child.to_string()]).output().is_ok_and(|it| it.status.success())
}

/// Kills the children and removes the folders. The process must then end: a thread that goes on to start a child, or
/// to report the death of one, blocks for ever.
#[cfg(unix)]
pub(crate) fn abandon_work() {
    let in_use = in_use();
    in_use.children.iter().for_each(|&child| _ = kill(child));
    for folder in &in_use.folders {
        // A process that has yet to die may add a file while the folder is being emptied.
        for _ in 0..50 {
            if fs::remove_dir_all(folder).is_ok() || !folder.exists() {
                break;
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
    std::mem::forget(in_use);
}

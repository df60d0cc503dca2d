//! The program that clr starts, and how it ends.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};

/// Returns the status that shells give.
pub fn report_failure_to_start(program: &Command, error: &io::Error) -> ExitCode {
    eprintln!("clr: cannot run {}: {error}", program.get_program().display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

/// Outlives the signals that end the program, so that what it did until then is written.
pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn forward(signal: libc::c_int) {
        // SAFETY: `kill` may be called in a handler, and the id is that of our child.
        unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
    }
    let handle = |handler| {
        for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
            // SAFETY: the handler is `forward` or one of the C library's constants.
            unsafe { libc::signal(signal, handler) };
        }
    };
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    handle(forward as *const () as libc::sighandler_t);
    child.wait().inspect(|_| handle(libc::SIG_DFL))
}

/// The status that a shell would give.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

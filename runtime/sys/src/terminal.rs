//! The terminal's modes and size.

use std::os::fd::AsFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, OutputModes, SpecialCodeIndex, Termios,
};

use crate::descriptor::Foreign;
use crate::errno::{Errno, Result};

/// The terminal that is in raw mode, with the modes that it had before.
static ORIGINAL: Mutex<Option<(Foreign, Termios)>> = Mutex::new(None);

static PASSES_INTERRUPT_KEY: AtomicBool = AtomicBool::new(false);

/// Makes Ctrl-C a character like any other in raw mode (`+Bc`).
pub fn pass_interrupt_key() {
    PASSES_INTERRUPT_KEY.store(true, Relaxed);
}

/// Fails if the descriptor is not open.
pub fn is_terminal(descriptor: Foreign) -> Result<bool> {
    match termios::tcgetwinsize(descriptor) {
        Err(Errno::BADF) => Err(Errno::BADF),
        result => Ok(result.is_ok()),
    }
}

/// Columns and rows. Either is 0 if the terminal does not know it.
pub fn size(descriptor: impl AsFd) -> Result<(u16, u16)> {
    termios::tcgetwinsize(descriptor).map(|size| (size.ws_col, size.ws_row))
}

/// Turns off echo, line editing and output translation.
pub fn make_raw(terminal: Foreign) -> Result<()> {
    let mut original = ORIGINAL.lock();
    let mut modes = match &*original {
        Some((_, modes)) => modes.clone(),
        None => original.insert((terminal, termios::tcgetattr(terminal)?)).1.clone(),
    };
    modes.input_modes -= InputModes::ISTRIP | InputModes::ICRNL;
    modes.output_modes -= OutputModes::OPOST;
    modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
    modes.special_codes[SpecialCodeIndex::VMIN] = 1;
    modes.special_codes[SpecialCodeIndex::VTIME] = 0;
    if PASSES_INTERRUPT_KEY.load(Relaxed) {
        modes.special_codes[SpecialCodeIndex::VINTR] = 0;
    }
    termios::tcsetattr(terminal, OptionalActions::Now, &modes)
}

/// Undoes [`make_raw`], and returns the terminal if there was anything to undo.
pub fn restore() -> Option<Foreign> {
    let (terminal, modes) = ORIGINAL.lock().take()?;
    // It fails only if the terminal has gone away.
    let _ = termios::tcsetattr(terminal, OptionalActions::Now, &modes);
    Some(terminal)
}

//! Native functions for files, ports, the terminal and the OS.

mod buffers;
mod drivers;
mod files;
mod names;
mod open_port;
mod os;
mod paths;
mod ports;
mod posix;
mod tty;

pub use files::duplicate_file;
pub use names::{decode_leniently as decode_file_name, encode_argument};

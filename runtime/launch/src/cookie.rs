//! Chooses the cookie of a release, which is not in the executable unless the build was asked.

use std::ffi::OsString;
use std::path::Path;

use crate::context::Context;
use crate::erl::Line;
use crate::process::random_hex;
use crate::{Result, words};

/// A node that is given no cookie gets a random one, where OTP would write a file or fail.
pub fn ensure_for_node(cx: &Context, line: &mut Line) -> Result<()> {
    if !has_cookie(cx, line) {
        line.flags.extend(words!["-setcookie", random_hex(32)?]);
    }
    Ok(())
}

/// For a command that connects to the node whose own flags are `node`. `variable` is the one
/// that the user can set.
pub fn ensure_for_client(
    cx: &Context,
    line: &mut Line,
    node: &[OsString],
    variable: &str,
) -> Result<()> {
    if let (None, Some(cookie)) = (given(&line.flags), given(node)) {
        line.flags.extend(words!["-setcookie", cookie]);
    }
    if has_cookie(cx, line) {
        return Ok(());
    }
    Err(format!(
        "this command needs the node's cookie, and the executable holds none. Set {variable} to \
         the same secret here and where the node starts, or put it in ~/.erlang.cookie"
    ))
}

fn given(flags: &[OsString]) -> Option<&OsString> {
    words::value(flags, "-setcookie")
}

fn has_cookie(cx: &Context, line: &Line) -> bool {
    given(&line.flags).is_some()
        || line.flags.iter().any(|flag| flag == "-nocookie")
        || has_file(cx)
}

/// Whether `auth` will find a cookie file.
fn has_file(cx: &Context) -> bool {
    let Some(home) = cx.variable("HOME") else { return false };
    let home = Path::new(&home);
    let config = cx.variable("XDG_CONFIG_HOME").map_or(home.join(".config"), Into::into);
    [home, &config.join("erlang")].iter().any(|directory| directory.join(".erlang.cookie").exists())
}

//! What the build tells an executable about itself.

use serde::{Deserialize, Serialize};

/// Starts the encoded manifest, so that `beamc inspect` finds it in a stripped executable.
pub const MAGIC: &[u8; 16] = b"\0beamc launch 1\0";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub beamc_version: String,
    pub target: String,
    /// As in the file `OTP_VERSION`.
    pub otp_version: String,
    pub erts_version: String,
    pub applications: Vec<Application>,
    pub program: Program,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Application {
    pub name: String,
    pub version: String,
    /// Where it is in the embedded tree.
    pub directory: String,
}

/// What the executable does with its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Program {
    /// Takes the flags of `erl`.
    Erl,
    /// Calls a function with all of them, as an escript does. `flags` are its `%%!` line.
    Main {
        module: String,
        function: String,
        flags: Vec<String>,
    },
    Gleam {
        package: String,
    },
    /// Takes the commands of the start script that `mix release` writes.
    Mix(Release),
    /// Takes the commands of the start script that relx writes.
    Relx(Release),
    /// Has no script of its own, and takes those of relx.
    Systools(Release),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub name: String,
    pub version: String,
}

impl Program {
    pub fn release(&self) -> Option<&Release> {
        match self {
            Program::Mix(release) | Program::Relx(release) | Program::Systools(release) => {
                Some(release)
            }
            _ => None,
        }
    }
}

impl Manifest {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_extend(self, MAGIC.to_vec()).expect("a manifest is plain data")
    }

    /// Bytes after the manifest are ignored.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes.strip_prefix(MAGIC)?).ok()
    }

    pub fn otp_release(&self) -> &str {
        self.otp_version.split('.').next().unwrap_or_default()
    }
}

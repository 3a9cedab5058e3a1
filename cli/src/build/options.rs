//! The options of `beamc build`.

use std::path::PathBuf;

use beamc_abi::Target;
use beamc_inputs::Request;
use clap::Args;

use super::emit::Form;
use super::messages::Format;

#[derive(Args)]
pub struct Options {
    /// A release directory or tarball, an escript, a Gleam shipment, or a .boot, .script or .rel
    /// file; and any .beam or .erl files and ebin or application directories [default: the release
    /// of the project in the working directory]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// Where to write the executable; {target} stands for the target's name [default: the
    /// program's name]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// The function that gets the arguments [default: the only main/1]
    #[arg(long, value_name = "MODULE[:FUNCTION]")]
    main: Option<String>,
    /// Add an installed application that no module calls by name
    #[arg(long = "app", value_name = "NAME", value_delimiter = ',')]
    applications: Vec<String>,
    /// The machines to build for. With several, each executable's name ends in -TARGET
    #[arg(long = "target", value_name = "TARGET", value_delimiter = ',')]
    #[arg(default_value = Target::HOST.name(), value_parser = beamc_linker::parse_target)]
    targets: Vec<Target>,
    /// Compile for this CPU of the target, such as x86-64-v3 or cortex-a72. The executable may not
    /// run on others [default: the target's baseline]
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// The OTP installation [default: that of the erl on PATH]
    #[arg(long, value_name = "DIR")]
    otp: Option<PathBuf>,
    /// Let a module or application of OTP's or Elixir's core be replaced at run time, or `all`
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    unseal: Vec<String>,
    /// Leave out the machine code of functions that the boot does not lead to. They are interpreted
    /// if they are called
    #[arg(long)]
    pub trim: bool,
    /// With --trim, keep the machine code of these exports and of all they lead to
    #[arg(long, value_name = "MODULE[:FUNCTION]", value_delimiter = ',', requires = "trim")]
    pub keep: Vec<String>,
    /// Give an application this directory as its priv; {target} stands for the target's name
    #[arg(long = "priv", value_name = "APP=DIR", value_parser = parse_priv)]
    priv_directories: Vec<(String, String)>,
    /// Use the target's glibc, so that the program can load NIF libraries that are not in a priv
    #[arg(long)]
    dynamic: bool,
    /// Embed a mix release's COOKIE file. Whoever can read the executable then controls its nodes
    #[arg(long)]
    embed_cookie: bool,
    /// Write a CycloneDX bill of materials beside each executable, as FILE.cdx.json
    #[arg(long, conflicts_with = "emit")]
    pub sbom: bool,
    /// How to report on the build
    #[arg(long, value_name = "FORMAT", default_value = "human", conflicts_with = "emit")]
    pub message_format: Format,
    /// Print the program's own modules in this form, and build no executable
    #[arg(long, value_name = "FORM")]
    pub emit: Option<Form>,
    /// With --emit, print this module instead
    #[arg(long = "module", value_name = "NAME", requires = "emit")]
    pub modules: Vec<String>,
}

fn parse_priv(text: &str) -> Result<(String, String), &'static str> {
    let (application, directory) = text.split_once('=').ok_or("write it as APP=DIR")?;
    Ok((application.to_owned(), directory.to_owned()))
}

impl Options {
    /// Each once, in the order given.
    pub fn targets(&self) -> Vec<Target> {
        let is_first = |(at, target): &(usize, &Target)| !self.targets[..*at].contains(target);
        self.targets.iter().enumerate().filter(is_first).map(|(_, &target)| target).collect()
    }

    pub fn request(&self, target: Target) -> Request {
        let for_target = |(application, directory): &(String, String)| {
            (application.clone(), directory.replace("{target}", target.name()).into())
        };
        Request {
            priv_directories: self.priv_directories.iter().map(for_target).collect(),
            dynamic: self.dynamic,
            inputs: self.inputs.clone(),
            main: self.main.clone(),
            applications: self.applications.clone(),
            otp: self.otp.clone(),
            unseal: self.unseal.clone(),
            embed_cookie: self.embed_cookie,
            trim: self.trim,
            needs_main: self.emit.is_none() || self.trim,
            target,
        }
    }
}

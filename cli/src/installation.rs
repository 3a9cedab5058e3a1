//! `beamc targets` and `beamc licenses`: the installed runtimes, and what others wrote in them.

use std::collections::HashMap;
use std::fmt::Write;

use anyhow::Result;
use beamc_abi::Target;
use beamc_linker::{Component, Error, Linking, RuntimePack};

pub fn targets() -> Result<String> {
    let mut lines = Vec::new();
    for target in Target::ALL {
        for linking in Linking::ALL {
            let pack = match RuntimePack::find(target, linking) {
                Err(Error::NoPack { .. }) => continue,
                pack => pack?,
            };
            let kind = match linking {
                Linking::Static => "static (musl)",
                Linking::Dynamic => "dynamic (glibc)",
            };
            let place =
                pack.installed_at().map_or("inside beamc".into(), |it| it.to_string_lossy());
            lines.push(format!("{:15}{kind:17}{place}", target.name()));
        }
    }
    if lines.is_empty() {
        // Its error says where beamc looked.
        RuntimePack::find(Target::HOST, Linking::Static)?;
    }
    Ok(lines.join("\n"))
}

pub fn licenses(target: Target, linking: Linking) -> Result<String> {
    let components = RuntimePack::find(target, linking)?.components()?;
    let mut text = String::from(
        "This program holds the following work of others, beside its own applications and libraries.\n\n",
    );
    for component in &components {
        writeln!(text, "    {}: {}", title(component), component.license)?;
    }
    for (notice, holders) in distinct_notices(&components) {
        write!(text, "\n{}\n{}\n\n{notice}\n", "=".repeat(80), holders.join(", "))?;
    }
    Ok(text)
}

fn title(component: &Component) -> String {
    format!("{} {}", component.name, component.version).trim_end().to_owned()
}

/// Each text once, however it is laid out, with the components that carry it.
fn distinct_notices(components: &[Component]) -> Vec<(&str, Vec<String>)> {
    let mut notices: Vec<(&str, Vec<String>)> = Vec::new();
    let mut places = HashMap::new();
    for component in components {
        for notice in component.notices.iter().filter(|notice| !notice.trim().is_empty()) {
            let words: Vec<_> = notice.split_whitespace().collect();
            let place = *places.entry(words).or_insert_with(|| {
                notices.push((notice, Vec::new()));
                notices.len() - 1
            });
            notices[place].1.push(title(component));
            notices[place].1.dedup();
        }
    }
    notices
}

//! An executable's bill of materials, in CycloneDX 1.6. It holds no time and no path of the build.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use beamc_inputs::Application;
use beamc_linker::{Component, RuntimePack};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Plan;

/// The references of two components. Those of the others are purls.
const EXECUTABLE: &str = "executable";
const RUNTIME: &str = "beamc-runtime";

const ESCAPED_IN_PURL: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn write(path: &Path, plan: &Plan, executable: &Path) -> Result<()> {
    let bytes =
        fs::read(executable).with_context(|| format!("cannot read {}", executable.display()))?;
    let mut parts = RuntimePack::find(plan.target, plan.linking())?.components()?;
    let has_crypto = plan.program.modules.iter().any(|module| module.name == "crypto");
    // OTP has no version there, and is listed by its applications.
    parts.retain(|part| !part.version.is_empty() && (has_crypto || part.name != "openssl"));
    let bill = bill(plan, &parts, &Sha256::digest(bytes).into());
    fs::write(path, format!("{bill:#}\n"))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// `parts` are those of the runtime.
fn bill(plan: &Plan, parts: &[Component], digest: &[u8; 32]) -> Value {
    let (manifest, applications) = (&plan.program.manifest, &plan.program.applications);
    let serial = uuid::Builder::from_custom_bytes(*digest.first_chunk().expect("it is longer"));
    let mut subject = json!({
        "type": "application", "bom-ref": EXECUTABLE, "name": plan.program.name,
        "hashes": [{
            "alg": "SHA-256",
            "content": digest.map(|byte| format!("{byte:02x}")).concat(),
        }],
        "properties": [
            { "name": "beamc:target", "value": manifest.target },
            { "name": "beamc:otp", "value": manifest.otp_version },
        ],
    });
    if let Some(release) = manifest.program.release() {
        subject["version"] = release.version.as_str().into();
    }
    let runtime = json!({
        "type": "library", "bom-ref": RUNTIME, "name": RUNTIME, "version": manifest.beamc_version,
    });

    let everything = applications.iter().map(reference).chain([RUNTIME.into()]);
    let needs = |application: &Application| {
        let is_needed = |other: &&Application| {
            application.required.iter().chain(&application.optional).any(|name| *name == other.name)
        };
        dependency(&reference(application), applications.iter().filter(is_needed).map(reference))
    };
    let of_runtime = dependency(RUNTIME, parts.iter().map(|part| part.purl.clone()));
    let components =
        applications.iter().map(component).chain([runtime]).chain(parts.iter().map(runtime_part));
    let dependencies = [dependency(EXECUTABLE, everything), of_runtime]
        .into_iter()
        .chain(applications.iter().map(needs));
    json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": serial.into_uuid().urn().to_string(),
        "version": 1,
        "metadata": {
            "tools": { "components": [
                { "type": "application", "name": "beamc", "version": manifest.beamc_version },
            ] },
            "component": subject,
        },
        "components": components.collect::<Value>(),
        "dependencies": dependencies.collect::<Value>(),
    })
}

fn component(application: &Application) -> Value {
    let mut component =
        json!({ "type": "library", "bom-ref": reference(application), "name": application.name });
    if !application.version.is_empty() {
        component["version"] = application.version.as_str().into();
    }
    component["purl"] = purl(&application.name.to_lowercase(), &application.version).into();
    if !application.licenses.is_empty() {
        // An .app file may hold any text there, and `id` takes only those of SPDX.
        let named = application.licenses.iter().map(|name| json!({ "license": { "name": name } }));
        component["licenses"] = named.collect();
    }
    component
}

fn runtime_part(Component { name, version, license, purl, .. }: &Component) -> Value {
    json!({
        "type": "library", "bom-ref": purl, "name": name, "version": version, "purl": purl,
        "licenses": [{ "expression": license }],
    })
}

fn dependency(of: &str, on: impl Iterator<Item = String>) -> Value {
    json!({ "ref": of, "dependsOn": on.collect::<Value>() })
}

/// It keeps the name's case, which may be all that tells two applications apart.
fn reference(application: &Application) -> String {
    purl(&application.name, &application.version)
}

fn purl(name: &str, version: &str) -> String {
    let separator = if version.is_empty() { "" } else { "@" };
    let [name, version] = [name, version].map(|text| utf8_percent_encode(text, ESCAPED_IN_PURL));
    format!("pkg:otp/{name}{separator}{version}")
}

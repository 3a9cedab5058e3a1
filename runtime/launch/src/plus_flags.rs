//! Parses the `+` flags. Those that only tune ERTS are accepted and have no effect.

use std::ffi::OsString;
use std::iter::Peekable;
use std::ops::RangeInclusive;

use crate::context::Context;
use crate::*;

/// Flags with a value and a meaning here. One that starts another comes after it.
const HONOURED: &str = "+SDPcpu +SDcpu +SDio +SP +S +A +P +Q +t +e +hmaxib +hmaxel +hmaxk +hmax \
    +hmbs +hmqd +hms +pad +pc +W +C +zdbbl";
/// Flags with a value and no meaning here, besides the `+M` and `+J` families.
const IGNORED: &str = "+hpds +sbt +sbwtdcpu +sbwtdio +sbwt +scl +sct +secio +sfwi +stbt +swct \
    +swtdcpu +swtdio +swt +sws +sssdcpu +sssdio +sss +spp +sub +zdntgc +zebwt +zosrl +zhft +rg \
    +IOPt +IOPp +IOt +IOp +IOs +dcg +Dibpl +a +i +n +T +R +K +h";
const IGNORED_SWITCHES: &[&str] = &["+d", "+L", "+r", "+v", "+D"];

type Words = Peekable<std::vec::IntoIter<OsString>>;

/// `file_names` stays `None` where the locale decides.
pub fn apply(
    flag: &str,
    rest: &mut Words,
    emulator: &mut Emulator,
    file_names: &mut Option<FileNameEncoding>,
) -> Result<()> {
    let unknown = || format!("unknown emulator flag {flag}; put arguments after -extra");
    if let Some(mode) = flag.strip_prefix("+B") {
        let separate = rest
            .next_if(|word| mode.is_empty() && ["i", "c", "d"].map(Some).contains(&word.to_str()));
        emulator.on_interrupt = match separate.as_ref().and_then(|w| w.to_str()).unwrap_or(mode) {
            "" | "d" => OnInterrupt::Terminate,
            "i" => OnInterrupt::Ignore,
            "c" => OnInterrupt::InterruptShell,
            _ => return Err(unknown()),
        };
    } else if let Some(mode) = flag.strip_prefix("+fn") {
        let (encoding, report) = mode.split_at_checked(1).ok_or_else(unknown)?;
        *file_names = match encoding {
            "l" => Some(FileNameEncoding::Latin1),
            "u" => Some(FileNameEncoding::Utf8),
            "a" => None,
            _ => return Err(unknown()),
        };
        emulator.bad_file_names = match report {
            "" | "w" => BadFileNames::Warn,
            "i" => BadFileNames::Ignore,
            "e" => BadFileNames::Error,
            _ => return Err(unknown()),
        };
    } else if flag == "+c" {
        rest.next_if(|word| word == "true" || word == "false");
    } else if !IGNORED_SWITCHES.contains(&flag) {
        let family = flag.starts_with("+M") || flag.starts_with("+J");
        let mut known = HONOURED.split_whitespace().chain(IGNORED.split_whitespace());
        let name =
            if family { flag } else { known.find(|n| flag.starts_with(n)).ok_or_else(unknown)? };
        let value = match &flag[name.len()..] {
            "" => {
                rest.next_if(|word| word != "--").ok_or_else(|| format!("{flag} needs a value"))?
            }
            attached => attached.into(),
        };
        let value = value.to_string_lossy();
        set(name, &value, emulator)
            .map_err(|wanted| format!("{name} takes {wanted}, not {value:?}"))?;
    }
    Ok(())
}

/// The error says what the flag takes.
fn set(name: &str, value: &str, emulator: &mut Emulator) -> Result<()> {
    let number = |range: RangeInclusive<usize>| {
        (value.parse().ok().filter(|number| range.contains(number)))
            .ok_or_else(|| format!("a number from {} to {}", range.start(), range.end()))
    };
    let limit = || match value {
        "legacy" => Ok(None),
        _ => number(1024..=134_217_727).map(|limit| Some(limit.next_power_of_two())),
    };
    let boolean = || choose(value, &[("true", true), ("false", false)]);
    const WORDS: RangeInclusive<usize> = 0..=usize::MAX >> 5;
    match name {
        "+S" => count(value, &mut emulator.schedulers)?,
        "+SDcpu" => count(value, &mut emulator.dirty_cpu_schedulers)?,
        "+SP" => emulator.schedulers.percent = Some(percentages(value)?),
        "+SDPcpu" => emulator.dirty_cpu_schedulers.percent = Some(percentages(value)?),
        "+SDio" => emulator.dirty_io_schedulers = Some(number(1..=1024)?),
        "+pad" => emulator.async_distribution = choose(value, &[("false", false), ("true", true)])?,
        "+A" => emulator.async_threads = Some(number(0..=1024)?.max(1)),
        "+P" => emulator.process_limit = limit()?,
        "+Q" => emulator.port_limit = limit()?,
        "+t" => emulator.atom_limit = Some(number(8192..=2_147_483_647)?),
        "+e" => emulator.ets_limit = Some(number(1..=2_147_483_647)?),
        "+hms" => emulator.min_heap_size = Some(number(WORDS)?),
        "+hmbs" => emulator.min_bin_vheap_size = Some(number(WORDS)?),
        "+hmax" => emulator.max_heap_size.words = number(WORDS)?,
        "+hmaxk" => emulator.max_heap_size.kill = boolean()?,
        "+hmaxel" => emulator.max_heap_size.error_logger = boolean()?,
        "+hmaxib" => emulator.max_heap_size.include_shared_binaries = boolean()?,
        "+hmqd" => {
            emulator.off_heap_message_queue =
                choose(value, &[("on_heap", false), ("off_heap", true)])?;
        }
        "+pc" => {
            emulator.printable_unicode = choose(value, &[("latin1", false), ("unicode", true)])?
        }
        "+W" => {
            use WarningLevel::*;
            emulator.warnings = choose(value, &[("w", Warning), ("i", Info), ("e", Error)])?;
        }
        "+C" => {
            let modes = [
                ("multi_time_warp", TimeWarpMode::Multi),
                ("single_time_warp", TimeWarpMode::Single),
                ("no_time_warp", TimeWarpMode::None),
            ];
            emulator.time_warp_mode = choose(value, &modes)?;
        }
        "+zdbbl" => emulator.distribution_buffer_limit = Some(number(1..=2_097_151)? * 1024),
        _ => {}
    }
    Ok(())
}

fn choose<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen = choices.iter().find(|(name, _)| *name == value).map(|(_, choice)| *choice);
    chosen.ok_or_else(|| choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or "))
}

/// `TOTAL`, `TOTAL:ONLINE` or `:ONLINE`
fn count(value: &str, count: &mut SchedulerCount) -> Result<()> {
    let number = |text: &str| {
        (text.parse().ok().filter(|number| (-1024..=1024).contains(number)))
            .ok_or("TOTAL or TOTAL:ONLINE, up to 1024")
    };
    match value.split_once(':') {
        None => (count.total, count.online) = (number(value)?, number(value)?),
        Some(("", online)) => count.online = number(online)?,
        Some((total, online)) => (count.total, count.online) = (number(total)?, number(online)?),
    }
    Ok(())
}

fn percentages(value: &str) -> Result<(usize, usize)> {
    let number = |text: &str| {
        text.parse::<u16>().map(usize::from).or(Err("TOTAL or TOTAL:ONLINE, in percent"))
    };
    Ok(match value.split_once(':') {
        None => (number(value)?, 100),
        Some(("", online)) => (100, number(online)?),
        Some((total, online)) => (number(total)?, number(online)?),
    })
}

/// UTF-8 unless the locale variables name something else.
pub fn locale_encoding(cx: &Context) -> FileNameEncoding {
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].iter().find_map(|name| cx.variable(name));
    match locale.map(|locale| locale.to_string_lossy().to_lowercase().replace('-', "")) {
        Some(locale) if !locale.contains("utf8") => FileNameEncoding::Latin1,
        _ => FileNameEncoding::Utf8,
    }
}

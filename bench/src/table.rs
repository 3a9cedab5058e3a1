//! The results, as text.

use crate::Pair;

pub fn print_header() {
    let titles = ["stock ms", "beamc ms", "speed-up", "stock MB", "beamc MB"];
    println!("{:<18}{}", "program", titles.map(|title| format!("{title:>10}")).concat());
}

pub fn print_row(name: &str, pair: Pair) {
    let Pair { stock, beamc } = pair;
    println!(
        "{name:<18}{:>10.1}{:>10.1}{:>9.2}x{:>10.1}{:>10.1}",
        stock.seconds * 1e3,
        beamc.seconds * 1e3,
        pair.speed_up(),
        stock.megabytes,
        beamc.megabytes
    );
}

/// For each family of programs, such as `seq_*`, and for all. The results are sorted by name.
pub fn print_means(results: &[(&str, Pair)]) {
    fn family(name: &str) -> &str {
        name.split('_').next().unwrap_or(name)
    }
    let families: Vec<_> = results.chunk_by(|a, b| family(a.0) == family(b.0)).collect();
    println!();
    for members in &families {
        print_mean(&format!("{}_*", family(members[0].0)), members);
    }
    if families.len() > 1 {
        print_mean("all", results);
    }
}

fn print_mean(title: &str, results: &[(&str, Pair)]) {
    let count = results.len();
    let mean = |ratio: fn(Pair) -> f64| {
        (results.iter().map(|&(_, pair)| ratio(pair).ln()).sum::<f64>() / count as f64).exp()
    };
    let (speed, memory) = (mean(Pair::speed_up), mean(Pair::memory_ratio));
    println!(
        "{title:<7}geometric mean of {count:>2}: {speed:.2}x the speed, {memory:.2}x the peak memory"
    );
}

pub fn print_start_up(pair: Pair) {
    println!("\nStart-up against `erl -noshell`, subtracted from the times above:");
    print_row("hello world", pair);
}

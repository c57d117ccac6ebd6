//! The goals, and the figures as Markdown.

use std::{fmt::Write, fs};

use crate::Outcome;
use crate::cases::SIZES;
use crate::clock::show;
use crate::contenders::{KERNEL, NAMES, NARROW, RUNTIME, Row, STRICT_COMPILERS};

pub struct Goal {
    measure: String,
    goal: String,
    measured: String,
    met: bool,
}

impl Goal {
    pub fn at_most(
        measure: &str,
        (value, limit): (f64, f64),
        show: impl Fn(f64) -> String,
    ) -> Self {
        let goal = format!("≤ {}", show(limit));
        Self { measure: measure.into(), goal, measured: show(value), met: value <= limit }
    }

    fn at_least(measure: &str, (value, limit): (f64, f64), show: impl Fn(f64) -> String) -> Self {
        let goal = format!("≥ {}", show(limit));
        Self { measure: measure.into(), goal, measured: show(value), met: value >= limit }
    }

    pub fn noting(self, note: String) -> Self {
        Self { measured: format!("{} ({note})", self.measured), ..self }
    }
}

fn times(ratio: f64) -> String {
    format!("{ratio:.*}×", usize::from(ratio < 10.0) + usize::from(ratio < 3.0))
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

/// Those that these rows bear on.
pub fn run_time_goals(rows: &[Row]) -> Vec<Goal> {
    let find = |name: &str, size| rows.iter().find(|row| row.case.name == name && row.size == size);
    let (runtime, compilers) = ("the runtime", "the faster compiler at `-O3`");
    let mut goals = Vec::new();
    for (name, contender, against, rivals, goal) in [
        ("SUM real(8)", KERNEL, runtime, RUNTIME..RUNTIME + 1, 25.0),
        ("SUM real(8)", NARROW, runtime, RUNTIME..RUNTIME + 1, 20.0),
        ("MAXVAL real(8)", KERNEL, runtime, RUNTIME..RUNTIME + 1, 25.0),
        ("SUM real(8)", KERNEL, compilers, STRICT_COMPILERS, 8.0),
        ("DOT_PRODUCT real(8)", KERNEL, compilers, STRICT_COMPILERS, 8.0),
    ] {
        let only = if contender == NARROW { ", 128-bit only" } else { "" };
        let measure = format!("{name}, 2,048 elements{only}, against {against}");
        let speed = find(name, 1).map(|row| row.best(rivals) / row.times[contender]);
        goals.extend(speed.map(|speed| Goal::at_least(&measure, (speed, goal), times)));
    }
    if let Some(worst) = rows.iter().min_by(|a, b| a.speed(KERNEL).total_cmp(&b.speed(KERNEL))) {
        let mean = |contender| geometric_mean(rows.iter().map(|row| row.speed(contender)));
        let measure =
            format!("Geometric mean of {} cases, against the fastest rival in each", rows.len());
        let narrow = format!("128-bit only: {}", times(mean(NARROW)));
        goals.push(Goal::at_least(&measure, (mean(KERNEL), 1.0), times).noting(narrow));
        let below = rows.iter().filter(|row| row.speed(KERNEL) < 0.6).count();
        let which = format!(
            "{}, {} elements; {below} below the goal",
            worst.case.name, SIZES[worst.size].0
        );
        goals.push(
            Goal::at_least("The worst case", (worst.speed(KERNEL), 0.6), times).noting(which),
        );
    }
    for row in ["SUM real(8)", "MAXVAL real(8)"].into_iter().filter_map(|name| find(name, 2)) {
        let measure =
            format!("{}, 8 million elements, against a plain read of them", row.case.name);
        let share = 100.0 * row.read / row.times[KERNEL];
        goals.push(Goal::at_least(&measure, (share, 90.0), |share| format!("{share:.0}%")));
    }
    goals
}

fn hardware() -> String {
    let information = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let mut pairs = information.lines().filter_map(|line| line.split_once(':'));
        pairs.find(|(key, _)| key.trim() == name).map_or("unknown", |(_, value)| value.trim())
    };
    let has = |flag: &str| field("flags").split(' ').any(|present| present == flag);
    let vectors =
        [("avx512f", "AVX-512"), ("avx2", "AVX2")].into_iter().find(|(flag, _)| has(flag));
    format!(
        "{} (family {}, model {}, {}{})",
        field("model name"),
        field("cpu family"),
        field("model"),
        vectors.map_or("128-bit vectors", |(_, name)| name),
        if has("hypervisor") { ", in a virtual machine" } else { "" },
    )
}

pub fn markdown(goals: &[Goal], rows: &[Row]) -> Outcome<String> {
    let mut text = format!("Measured on {}.\n\n", hardware());
    writeln!(text, "| Measure | Goal | Measured | Met |\n|---|---|---|---|")?;
    for Goal { measure, goal, measured, met } in goals {
        writeln!(
            text,
            "| {measure} | {goal} | {measured} | {} |",
            if *met { "yes" } else { "**no**" }
        )?;
    }
    for (size, (elements, _)) in SIZES.iter().enumerate() {
        if rows.iter().any(|row| row.size == size) {
            writeln!(
                text,
                "\n### {elements} elements\n\n| Case | {} | Speed |",
                NAMES.join(" | ")
            )?;
            writeln!(text, "|---|{}", "--:|".repeat(NAMES.len() + 1))?;
        }
        for row in rows.iter().filter(|row| row.size == size) {
            let cells =
                row.times.map(|time| if time.is_finite() { show(time) } else { "–".into() });
            writeln!(
                text,
                "| {} | {} | {} |",
                row.case.name,
                cells.join(" | "),
                times(row.speed(KERNEL))
            )?;
        }
    }
    Ok(text)
}

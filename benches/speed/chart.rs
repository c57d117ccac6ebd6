//! Each case's speed against its fastest rival, as bars on a logarithmic scale.

use std::fmt::Write;

use crate::Outcome;
use crate::cases::{CASES, SIZES};
use crate::contenders::{KERNEL, Row};

const LABELS: f64 = 160.0;
const PANEL: f64 = 220.0;
const TOP: f64 = 58.0;
const LINE: f64 = 20.0;

pub fn svg(rows: &[Row]) -> Outcome<String> {
    let (width, bottom) = (LABELS + 3.0 * PANEL, TOP + LINE * CASES.len() as f64);
    let x = |size: usize, speed: f64| {
        LABELS + PANEL * size as f64 + 76.0 + 30.0 * speed.clamp(0.3, 12.0).log2()
    };
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{}' font-family='sans-serif' \
         font-size='12' fill='#222'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='20' font-size='14' font-weight='bold'>Speed against the fastest of Flang's \
         runtime, flang and gfortran, fast math included</text>\n",
        bottom + 24.0
    );
    for (size, (elements, _)) in SIZES.iter().enumerate() {
        writeln!(
            svg,
            "<text x='{}' y='46' text-anchor='middle'>{elements} elements</text>",
            x(size, 1.0)
        )?;
        for tick in [0.5, 1.0, 2.0, 4.0, 8.0] {
            let (x, colour) = (x(size, tick), if tick == 1.0 { "#555" } else { "#e4e4e4" });
            writeln!(svg, "<path d='M{x} {TOP}V{bottom}' stroke='{colour}'/>")?;
            writeln!(
                svg,
                "<text x='{x}' y='{}' text-anchor='middle'>{tick}×</text>",
                bottom + 16.0
            )?;
        }
    }
    for (line, case) in (0..).zip(&CASES) {
        let (y, name) = (TOP + LINE * f64::from(line), case.name.replace('>', "&gt;"));
        writeln!(
            svg,
            "<text x='{}' y='{}' text-anchor='end'>{name}</text>",
            LABELS - 8.0,
            y + 14.0
        )?;
        for row in rows.iter().filter(|row| row.case.name == case.name) {
            let speed = row.speed(KERNEL);
            let (level, end) = (x(row.size, 1.0), x(row.size, speed));
            let colour = if speed < 1.0 { "#d9822b" } else { "#2b6cb0" };
            writeln!(
                svg,
                "<path d='M{level} {}H{end:.1}' stroke='{colour}' stroke-width='13'/>",
                y + 10.0
            )?;
            let label = end.max(level) + 4.0;
            writeln!(
                svg,
                "<text x='{label:.1}' y='{}' font-size='11'>{speed:.2}</text>",
                y + 14.0
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}

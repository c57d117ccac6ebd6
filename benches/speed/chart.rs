//! Each case's speed against its fastest rival, as bars on a logarithmic scale.

use std::fmt::Write;

use crate::Outcome;
use crate::cases::{Group, SIZES};
use crate::contenders::{KERNEL, Row};

const LABELS: f64 = 160.0;
const PANEL: f64 = 180.0;
const LINE: f64 = 16.0;

pub fn svg(rows: &[Row], groups: &[Group]) -> Outcome<String> {
    let sizes = |group: Group| SIZES.into_iter().filter(move |size| group.has(*size));
    let (mut svg, mut top) = (String::new(), 62.0);
    for &group in groups {
        let bottom = top + LINE * group.cases().len() as f64;
        let (heading, ticks) = (top - 8.0, bottom + 14.0);
        writeln!(svg, "<text x='8' y='{heading}' font-weight='bold'>{}</text>", group.name())?;
        let line = |place: usize| top + LINE * (place as f64 + 0.5);
        for (place, case) in group.cases().iter().enumerate() {
            let (y, name) = (line(place) + 4.0, case.name.replace('>', "&gt;"));
            writeln!(svg, "<text x='{}' y='{y}' text-anchor='end'>{name}</text>", LABELS - 8.0)?;
        }
        for (panel, size) in sizes(group).enumerate() {
            let level = LABELS + PANEL * panel as f64 + 68.0;
            let x = |speed: f64| level + 26.0 * speed.clamp(0.2, 8.0).log2();
            let title = format!("{} elements", size.name);
            writeln!(svg, "<text x='{level}' y='{heading}' text-anchor='middle'>{title}</text>")?;
            for (tick, label) in [(0.25, "¼"), (0.5, "½"), (1.0, "1"), (2.0, "2"), (4.0, "4")] {
                let (x, colour) = (x(tick), if tick == 1.0 { "#555" } else { "#e4e4e4" });
                writeln!(svg, "<path d='M{x} {top}V{bottom}' stroke='{colour}'/>")?;
                writeln!(svg, "<text x='{x}' y='{ticks}' text-anchor='middle'>{label}×</text>")?;
            }
            for (place, case) in group.cases().iter().enumerate() {
                for row in rows.iter().filter(|row| row.case.name == case.name && row.size == size)
                {
                    let (speed, y) = (row.speed(KERNEL), line(place));
                    let (end, colour) = (x(speed), if speed < 1.0 { "#d9822b" } else { "#2b6cb0" });
                    writeln!(
                        svg,
                        "<path d='M{level} {y}H{end:.1}' stroke='{colour}' stroke-width='11'/>"
                    )?;
                    let (x, y) = (end.max(level) + 4.0, y + 4.0);
                    writeln!(svg, "<text x='{x:.1}' y='{y}' font-size='10'>{speed:.2}</text>")?;
                }
            }
        }
        top = bottom + 56.0;
    }
    Ok(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{}' height='{}' font-family='sans-serif' \
         font-size='12' fill='#222'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='22' font-size='14' font-weight='bold'>Speed against the fastest rival, \
         fast math included</text>\n{svg}</svg>\n",
        LABELS + PANEL * groups.iter().map(|it| sizes(*it).count()).max().unwrap_or(0) as f64 + 4.0,
        top - 32.0
    ))
}

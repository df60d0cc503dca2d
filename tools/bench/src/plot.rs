//! Draws the ratios in docs/performance.md, so that the plot shows the page's figures and no others.

use std::fmt::Write;
use std::fs;

use anyhow::Result;

const COLUMN_WIDTH: f64 = 440.0;
const ROW_HEIGHT: f64 = 17.0;
/// Where a ratio of 1 lies in a column, and the length of each factor of ten.
const PARITY: f64 = 230.0;
const DECADE: f64 = 70.0;

/// A table's first column of ratios, which is one headed `PEER / OURS`.
#[derive(Debug, PartialEq)]
struct Panel {
    title: String,
    bars: Vec<(String, f64)>,
}

pub fn draw() -> Result<()> {
    let page = clr_tests::root().join("docs/performance.md");
    let picture = page.with_extension("svg");
    fs::write(&picture, render(&read_panels(&fs::read_to_string(page)?))?)?;
    println!("{}", picture.display());
    Ok(())
}

fn read_panels(page: &str) -> Vec<Panel> {
    let mut panels = Vec::<Panel>::new();
    let mut heading = "";
    let mut column = None;
    for line in page.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        if !line.starts_with('|') {
            column = None;
            if line.starts_with('#') {
                heading = line.trim_start_matches(['#', ' ']);
            }
        } else if let (Some(column), Some(panel)) = (column, panels.last_mut()) {
            if let Some(cell) = cells.get::<usize>(column)
                && let Ok(ratio) = cell.parse::<f64>()
                && ratio > 0.0
            {
                panel.bars.push((cells[1].to_owned(), ratio));
            }
        } else if let Some(found) = cells.iter().position(|cell| cell.contains(" / ")) {
            column = Some(found);
            panels.push(Panel { title: format!("{heading}: {}", cells[found]), bars: Vec::new() });
        }
    }
    panels
}

fn render(panels: &[Panel]) -> Result<String> {
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
    let mut body = String::new();
    let mut heights = [10.0_f64; 2];
    for Panel { title, bars } in panels {
        let side = usize::from(heights[1] < heights[0]);
        writeln!(body, r#"<g transform="translate({} {})">"#, side as f64 * COLUMN_WIDTH, heights[side])?;
        writeln!(body, r#"<text x="10" y="14" font-weight="bold">{}</text>"#, escape(title))?;
        let mut y = 22.0;
        for (name, ratio) in bars {
            let length = (ratio.log10() * DECADE).clamp(-DECADE, 2.4 * DECADE);
            let (start, colour) =
                if length < 0.0 { (PARITY + length, "#c8553d") } else { (PARITY, "#2a7f9e") };
            write!(body, r#"<text x="10" y="{}">{}</text>"#, y + 11.0, escape(name))?;
            write!(
                body,
                r#"<rect x="{start:.1}" y="{y}" width="{:.1}" height="13" fill="{colour}"/>"#,
                length.abs()
            )?;
            writeln!(
                body,
                r#"<text x="{:.1}" y="{}">{ratio}</text>"#,
                PARITY + length.max(0.0) + 4.0,
                y + 11.0
            )?;
            y += ROW_HEIGHT;
        }
        writeln!(body, r#"<path d="M{PARITY} 20V{y}" stroke="black"/></g>"#)?;
        heights[side] += y + 14.0;
    }
    let width = 2.0 * COLUMN_WIDTH;
    let height = heights[0].max(heights[1]);
    Ok(format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
{body}</svg>
"#
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ratios_are_drawn() {
        let page = "## CPU\n\n| Kernel | ms | A / B |\n|---|---|---|\n| one | 7 | 2.5 |\n| two | 8 | |\n\n\
                    | Other | table |\n|---|---|\n| three | 9 |\n";
        assert_eq!(
            read_panels(page),
            [Panel { title: "CPU: A / B".into(), bars: vec![("one".into(), 2.5)] }]
        );
    }
}

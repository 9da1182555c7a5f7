//! Prints a picture of the terminal viewer, as SVG. `docs/pictures/make-view` uses it.
//!
//!     screenshot dark|light COLUMNS ROWS KEYS [NAME=VALUE...] TRACE view REC

#[allow(dead_code)]
#[path = "../tests/support/pty.rs"]
mod pty;

use std::fmt::Write;
use std::path::Path;

use vt100::{Cell, Color};

const CELL: (f64, f64) = (8.4, 17.0);
const MARGIN: f64 = 10.0;

/// The background, red, green, yellow, blue and the text.
type Theme = [&'static str; 6];
const DARK: Theme = ["#16181d", "#ff6b6b", "#6fcf7c", "#e5c062", "#6cb0ff", "#dde1e6"];
const LIGHT: Theme = ["#ffffff", "#c4202b", "#187a34", "#946200", "#0b5cc4", "#1f2328"];

fn looks(cell: &Cell) -> (Color, bool, bool, bool) {
    (cell.fgcolor(), cell.bold(), cell.dim(), cell.inverse())
}

fn picture(screen: &vt100::Screen, theme: Theme) -> Result<String, std::fmt::Error> {
    let (rows, columns) = (screen.size().0.get(), screen.size().1.get());
    let (width, height) =
        (f64::from(columns) * CELL.0 + 2.0 * MARGIN, f64::from(rows) * CELL.1 + 2.0 * MARGIN);
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width:.0}' height='{height:.0}' font-size='13.95' \
         font-family='DejaVu Sans Mono,Menlo,Consolas,monospace' xml:space='preserve' style='white-space:pre' shape-rendering='crispEdges'>\n\
         <rect width='100%' height='100%' rx='6' fill='{}'/>\n",
        theme[0]
    );
    for row in 0..rows {
        let cells: Vec<&Cell> = (0..columns).filter_map(|column| screen.cell(row, column)).collect();
        let (mut x, y) = (MARGIN, MARGIN + f64::from(row) * CELL.1);
        for run in cells.chunk_by(|a, b| looks(a) == looks(b)) {
            let (colour, is_bold, is_dim, is_inverse) = looks(run[0]);
            let mut ink =
                if let Color::Idx(index @ 1..=4) = colour { theme[usize::from(index)] } else { theme[5] };
            let length = run.len() as f64 * CELL.0;
            if is_inverse {
                writeln!(
                    svg,
                    "<rect x='{x:.1}' y='{y}' width='{length:.1}' height='{}' fill='{ink}'/>",
                    CELL.1
                )?;
                ink = theme[0];
            }
            let letters = run.iter().filter(|cell| !cell.is_wide_continuation());
            let text: String =
                letters.map(|cell| if cell.has_contents() { cell.contents() } else { " " }).collect();
            let shown = text.trim_end().replace('&', "&amp;").replace('<', "&lt;");
            if !shown.is_empty() {
                let length = length - (text.len() - text.trim_end().len()) as f64 * CELL.0;
                let weight = if is_bold {
                    " font-weight='bold'"
                } else if is_dim {
                    " opacity='.6'"
                } else {
                    ""
                };
                let place = format!("x='{x:.1}' y='{}' textLength='{length:.1}'", y + 13.0);
                writeln!(svg, "<text {place} fill='{ink}'{weight}>{shown}</text>")?;
            }
            x += length;
        }
    }
    Ok(svg + "</svg>")
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [theme, columns, rows, keys, command @ ..] = &arguments[..] else {
        anyhow::bail!("usage: screenshot dark|light COLUMNS ROWS KEYS [NAME=VALUE...] TRACE view REC");
    };
    let command: Vec<&str> = command.iter().map(String::as_str).collect();
    let mut pty = pty::Pty::start(Path::new("."), &command, (columns.parse()?, rows.parse()?));
    pty.wait_for_frame(0);
    pty.press(keys);
    println!("{}", picture(pty.screen(), if theme == "light" { LIGHT } else { DARK })?);
    Ok(())
}

//! Lines and stacked bars as SVG. The background is clear, and the colours read on light and dark.

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

const WIDTH: u32 = 880;
const INK: RGBColor = RGBColor(0x7a, 0x82, 0x8e);
const COLOURS: [RGBColor; 10] = [
    RGBColor(0x3f, 0x7f, 0xe0),
    RGBColor(0xe0, 0x7f, 0x28),
    RGBColor(0x1f, 0xa3, 0x7f),
    RGBColor(0xa4, 0x6b, 0xdb),
    RGBColor(0x9a, 0xa3, 0xb0),
    RGBColor(0xde, 0x55, 0x6b),
    RGBColor(0xd4, 0xb1, 0x2a),
    RGBColor(0x55, 0xc0, 0xdd),
    RGBColor(0x9c, 0x6b, 0x4a),
    RGBColor(0xe8, 0x9a, 0xc8),
];
const LEGEND_COLUMNS: usize = 5;
const TITLE_HEIGHT: u32 = 34;
const ROW_HEIGHT: u32 = 22;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// A line for each entry of the legend, over an axis that doubles.
pub struct Lines {
    pub title: String,
    pub x: &'static str,
    pub lines: Vec<Vec<(f64, f64)>>,
}

/// A bar for each row, with a part for each entry of the legend.
pub struct Bars {
    pub title: String,
    pub bars: Vec<Vec<f64>>,
}

pub fn lines(legend: &[impl AsRef<str>], panels: &[Lines]) -> Result<String> {
    figure(legend, 320, |area| {
        let areas = area.split_evenly((1, panels.len()));
        panels.iter().zip(&areas).try_for_each(|(panel, area)| panel.draw(area))
    })
}

/// The panels share their rows and their scale.
pub fn bars(
    legend: &[impl AsRef<str>],
    rows: &[impl AsRef<str>],
    panels: &[Bars],
) -> Result<String> {
    let ends = panels.iter().flat_map(|panel| &panel.bars).map(|bar| bar.iter().sum());
    let scale = span(ends.chain([0.0]));
    figure(legend, 64 + ROW_HEIGHT * rows.len() as u32, |area| {
        let (labels, area) = area.split_horizontally(140);
        for (panel, area) in panels.iter().zip(area.split_evenly((1, panels.len()))) {
            panel.draw(&area, scale)?;
        }
        let style = font().pos(Pos::new(HPos::Right, VPos::Center));
        for (row, name) in (0..).zip(rows) {
            let middle = TITLE_HEIGHT + ROW_HEIGHT * row + ROW_HEIGHT / 2;
            labels.draw_text(name.as_ref(), &style, (136, middle as i32))?;
        }
        Ok(())
    })
}

fn font() -> TextStyle<'static> {
    ("sans-serif", 16).into_font().color(&INK)
}

/// The legend, and under it what `draw` draws.
fn figure(
    legend: &[impl AsRef<str>],
    height: u32,
    draw: impl FnOnce(&Area) -> Result<()>,
) -> Result<String> {
    let mut svg = String::new();
    let legend_height = ROW_HEIGHT * legend.len().div_ceil(LEGEND_COLUMNS) as u32;
    let root = SVGBackend::with_string(&mut svg, (WIDTH, legend_height + height));
    let root = root.into_drawing_area();
    let (top, rest) = root.split_vertically(legend_height);
    for (index, (name, colour)) in legend.iter().zip(COLOURS).enumerate() {
        let x = 12 + (index % LEGEND_COLUMNS * (WIDTH as usize / LEGEND_COLUMNS)) as i32;
        let y = 12 + (index / LEGEND_COLUMNS * ROW_HEIGHT as usize) as i32;
        top.draw(&Rectangle::new([(x, y - 6), (x + 12, y + 6)], colour.filled()))?;
        let style = font().pos(Pos::new(HPos::Left, VPos::Center));
        top.draw_text(name.as_ref(), &style, (x + 18, y))?;
    }
    draw(&rest)?;
    root.present()?;
    drop((root, top, rest));
    Ok(svg)
}

/// The rest of the area.
fn under_title<'a>(area: &Area<'a>, title: &str) -> Result<Area<'a>> {
    let (top, rest) = area.split_vertically(TITLE_HEIGHT);
    let bold = ("sans-serif", 16, FontStyle::Bold).into_font().color(&INK);
    top.draw_text(title, &bold, (12, 12))?;
    Ok(rest)
}

fn span(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)))
}

/// Without the digits that rounding errors add.
fn number(value: f64) -> String {
    ((value * 100.0).round() / 100.0 + 0.0).to_string()
}

impl Lines {
    fn draw(&self, area: &Area) -> Result<()> {
        let points = || self.lines.iter().flatten();
        let (left, right) = span(points().map(|point| point.0.log2()));
        let (bottom, top) = span(points().map(|point| point.1).chain([0.0]));
        let area = under_title(area, &self.title)?;
        let mut chart = ChartBuilder::on(&area)
            .margin_right(20)
            .x_label_area_size(44)
            .y_label_area_size(44)
            .build_cartesian_2d(left..right, 1.05 * bottom..1.05 * top)?;
        chart
            .configure_mesh()
            .x_labels((right - left) as usize + 2)
            .x_label_formatter(&|x| number(x.exp2()))
            .x_desc(self.x)
            .y_labels(8)
            .y_label_formatter(&|&y| number(y))
            .label_style(font())
            .axis_style(INK.mix(0.6))
            .bold_line_style(INK.mix(0.25))
            .max_light_lines(0)
            .draw()?;
        for (line, colour) in self.lines.iter().zip(COLOURS) {
            let points = line.iter().map(|&(x, y)| (x.log2(), y));
            chart.draw_series(
                LineSeries::new(points, colour.filled().stroke_width(2)).point_size(2),
            )?;
        }
        Ok(())
    }
}

impl Bars {
    fn draw(&self, area: &Area, (left, right): (f64, f64)) -> Result<()> {
        let area = under_title(area, &self.title)?;
        let rows = self.bars.len() as f64;
        let mut chart = ChartBuilder::on(&area)
            .margin_left(12)
            .margin_right(16)
            .x_label_area_size(30)
            .build_cartesian_2d(left..1.001 * right, -rows..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .x_labels(7)
            .x_label_formatter(&|&x| number(x))
            .label_style(font())
            .axis_style(INK.mix(0.6))
            .bold_line_style(INK.mix(0.25))
            .max_light_lines(0)
            .draw()?;
        for (row, parts) in self.bars.iter().enumerate() {
            let (top, mut end) = (-(row as f64), 0.0);
            let parts = parts.iter().zip(COLOURS).filter(|(part, _)| **part != 0.0);
            chart.draw_series(parts.map(|(part, colour)| {
                end += part;
                Rectangle::new([(end - part, top - 0.15), (end, top - 0.85)], colour.filled())
            }))?;
        }
        Ok(())
    }
}

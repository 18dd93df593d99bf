//! Draws lines over two axes, with a legend. Hovering over a column gives every line's value there.

use std::fmt::Write;

use maud::{Markup, html};

use super::frame::{Chart, LEFT, RIGHT, TOP, clip, px, width};
use super::pens::{Pen, line_class};
use super::scale::{Scale, Unit};
use crate::lists::group;

const HEIGHT: f64 = 160.0;
const LEGEND_ROW: f64 = 16.0;
const SAMPLE: f64 = 26.0;
/// At each end of the x axis: the most that a line is moved along it.
const MARGIN: f64 = 5.0;
/// With more dots than this on a line, only a few get its marker.
const MOST_MARKERS: usize = 12;

pub(crate) struct Plot {
    pub x: Scale,
    pub x_title: String,
    pub unit: Unit,
    /// Whether the scale starts at zero however far apart the figures are.
    pub from_zero: bool,
    /// False where nothing lies between the dots, as with named choices.
    pub is_joined: bool,
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
    pub notes: Vec<String>,
}

/// A stretch of the x axis in which something happened.
#[derive(Clone)]
pub(crate) struct Mark {
    pub name: String,
    pub from: f64,
    pub to: f64,
}

pub(crate) struct Line {
    pub label: String,
    pub pen: Pen,
    /// By rising `x`.
    pub dots: Vec<Dot>,
    /// A server that does not have the axis: one figure, drawn across with no markers.
    pub is_level: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Dot {
    pub x: f64,
    /// `None` leaves a gap.
    pub y: Option<f64>,
    pub interval: Option<(f64, f64)>,
    pub is_bound: bool,
    pub is_flawed: bool,
    /// The tooltip's heading, and this line's part of it.
    pub at: String,
    pub text: String,
}

/// The scales, and the pixels between which they lie.
struct Area {
    x: Scale,
    y: Scale,
    left: f64,
    top: f64,
}

impl Plot {
    /// Joined lines, with no marks and no notes.
    pub(crate) fn new(x: Scale, x_title: &str, unit: Unit, lines: Vec<Line>) -> Self {
        Self {
            x,
            x_title: x_title.into(),
            unit,
            from_zero: false,
            is_joined: true,
            lines,
            marks: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// `None` if there is nothing to draw.
    pub(crate) fn draw(mut self, chart: Chart) -> Option<Chart> {
        let dots = || self.lines.iter().flat_map(|line| &line.dots);
        let mut values: Vec<_> = dots().filter_map(|dot| dot.y).collect();
        let most = values.iter().copied().reduce(f64::max)?;
        let highs = dots().filter_map(|dot| Some(dot.interval?.1));
        values.push(highs.fold(most, f64::max).min(most * 1.3));
        values.extend(self.from_zero.then_some(0.0));
        let y = Scale::fitting(&values, self.unit);
        if dots().any(|dot| dot.is_bound) {
            self.notes
                .push("A hollow marker with an arrow is a lower bound.".into());
        }
        if dots().any(|dot| dot.is_flawed) {
            self.notes
                .push("A cross had too many errors or failed the audit.".into());
        }

        let marks = (1..).zip(&self.marks);
        let names = marks.map(|(number, mark)| format!("{number}: {}.", mark.name));
        self.notes.splice(0..0, names);

        let (legend, top) = self.legend();
        let labels = y.ticks.iter().map(|(_, label)| width(label));
        let area = Area {
            left: px(LEFT + labels.fold(0.0, f64::max) + 4.0),
            top,
            x: self.x.clone(),
            y,
        };
        let plot = html! {
            (legend)
            (area.axes(&self.x_title))
            @for (number, mark) in (1..).zip(&self.marks) { (area.mark(number, mark)) }
            @for (at, (line, class)) in self.lines.iter().zip(self.classes()).enumerate() {
                g class=(line.pen.class()) { (area.line(line, &class, self.is_joined, self.nudge(at))) }
            }
            (area.tooltips(&self.lines))
        };
        let about = match (self.unit.name(), area.y.is_log) {
            (Some(unit), true) => format!("{unit}, log scale"),
            (Some(unit), false) => unit.into(),
            (None, true) => "log scale".into(),
            (None, false) => "linear scale".into(),
        };
        Some(chart.with(&about, plot, area.bottom() + 36.0, &self.notes))
    }

    /// Sets the lines a little apart, so that equal figures don't hide each other.
    fn nudge(&self, line: usize) -> f64 {
        let others = self.lines.len() as f64 - 1.0;
        // Beside a mark, a line must not seem to react before it.
        let most = if self.marks.is_empty() { 3.0 } else { 0.7 };
        (2.0 * MARGIN / others).min(most) * (line as f64 - others / 2.0)
    }

    fn classes(&self) -> impl Iterator<Item = String> {
        self.lines.iter().enumerate().map(|(at, line)| {
            let earlier = self.lines[..at].iter();
            line_class(earlier.filter(|earlier| earlier.pen == line.pen).count())
        })
    }

    /// Also returns where the plot may begin.
    fn legend(&self) -> (Markup, f64) {
        let (mut x, mut y, mut entries) = (LEFT, TOP + 6.0, Vec::new());
        for (line, class) in self.lines.iter().zip(self.classes()) {
            let label = clip(&line.label, RIGHT - LEFT - SAMPLE - 4.0);
            let needed = SAMPLE + 4.0 + width(&label);
            if x > LEFT && x + needed > RIGHT {
                (x, y) = (LEFT, y + LEGEND_ROW);
            }
            entries.push(html! {
                g class=(line.pen.class()) {
                    path class=(class) d={ "M" (x) " " (y) "h" (SAMPLE) } {}
                    @if !line.is_level { path.solid d=(line.pen.marker(x + SAMPLE - 2.0, y)) {} }
                }
                text x=(px(x + SAMPLE + 5.0)) y=(y + 4.0) { (label) }
            });
            x = px(x + needed + 6.0);
        }
        (html! { @for entry in entries { (entry) } }, y + 22.0)
    }
}

impl Area {
    const RIGHT: f64 = RIGHT - 8.0;

    fn bottom(&self) -> f64 {
        self.top + HEIGHT
    }

    fn x(&self, value: f64) -> f64 {
        self.x
            .place(value, self.left + MARGIN, Self::RIGHT - MARGIN)
    }

    fn y(&self, value: f64) -> f64 {
        self.y.place(value, self.bottom(), self.top)
    }

    fn axes(&self, x_title: &str) -> Markup {
        let (left, bottom) = (self.left, self.bottom());
        let rule = |(tick, _): &(f64, _)| format!("M{left} {}H{}", self.y(*tick), Self::RIGHT);
        let across = self.y.ticks.iter().map(rule);
        let mut axis = format!("M{left} {bottom}H{}", Self::RIGHT);
        let (mut labels, mut free_from) = (Vec::new(), 0.0);
        for (tick, label) in &self.x.ticks {
            let (x, label) = (self.x(*tick), clip(label, 90.0));
            let half = width(&label) / 2.0;
            // Labels that would collide are left out.
            if x - half >= free_from {
                let _ = write!(axis, "M{x} {bottom}v3");
                free_from = x + half + 4.0;
                labels.push((px(x.min(RIGHT + 10.0 - half)), label));
            }
        }
        html! {
            path.grid d=(across.collect::<String>()) {}
            path.axis d=(axis) {}
            g.faint.end {
                @for (tick, label) in &self.y.ticks {
                    text x=(px(left - 5.0)) y=(px(self.y(*tick) + 3.5)) { (label) }
                }
            }
            g.faint.middle {
                @for (x, label) in labels { text x=(x) y=(bottom + 15.0) { (label) } }
                text x=(px(left.midpoint(Self::RIGHT))) y=(bottom + 30.0) {
                    (clip(x_title, Self::RIGHT - left))
                }
            }
        }
    }

    fn mark(&self, number: usize, mark: &Mark) -> Markup {
        let (from, top) = (self.x(mark.from), self.top);
        let to = self.x(mark.to).max(px(from + 1.0));
        html! {
            path.event d=(format!("M{from} {top}H{to}v{HEIGHT}H{from}z")) {}
            text.note.middle x=(px(from.midpoint(to))) y=(top - 3.0) { (number) }
        }
    }

    fn line(&self, line: &Line, class: &str, is_joined: bool, nudge: f64) -> Markup {
        let [mut band, mut whiskers, mut course] = [const { String::new() }; 3];
        let [mut thin, mut solid, mut hollow] = [const { String::new() }; 3];
        let place = |dot: &Dot| px(self.x(dot.x) + nudge);
        let every = line.dots.len().div_ceil(MOST_MARKERS);
        let has_y = |at: Option<usize>| at.and_then(|at| line.dots.get(at)?.y).is_some();
        for (at, dot) in line.dots.iter().enumerate() {
            let Some(value) = dot.y else { continue };
            let (x, y) = (place(dot), self.y(value));
            let follows = has_y(at.checked_sub(1));
            let command = if follows && is_joined { 'L' } else { 'M' };
            let _ = write!(course, "{command}{x} {y}");
            let is_last = !has_y(Some(at + 1));
            if line.is_level && !is_last {
                continue;
            }
            if let Some((low, high)) = dot.interval {
                let (low, high) = (self.y(low), self.y(high));
                if line.is_level {
                    band = format!("M{x} {low}V{high}H{}V{low}z", place(&line.dots[0]));
                } else {
                    let _ = write!(whiskers, "M{x} {low}V{high}");
                }
            }
            let is_marked = at % every == 0 || is_last || !follows;
            if dot.is_flawed {
                let _ = write!(thin, "M{x} {y}m-4-4l8 8m0-8l-8 8");
            } else if dot.is_bound && (is_marked || every <= 2) {
                let _ = write!(thin, "M{x} {y}v-11m-3 3l3-3l3 3");
                hollow += &line.pen.marker(x, y);
            } else if is_marked && !line.is_level {
                solid += &line.pen.marker(x, y);
            }
        }
        let paths = [
            ("band", band),
            ("whisker", whiskers),
            (class, course),
            ("thin", thin),
            ("solid", solid),
            ("hollow", hollow),
        ];
        html! {
            @for (class, path) in paths {
                @if !path.is_empty() { path class=(class) d=(path) {} }
            }
        }
    }

    fn tooltips(&self, lines: &[Line]) -> Markup {
        let mut entries = Vec::new();
        for line in lines {
            entries.extend(line.dots.iter().map(|dot| (&dot.at, (line, dot))));
        }
        let mut columns = Vec::new();
        for (at, dots) in group(entries.into_iter()) {
            let value = |(line, dot): &(&Line, &Dot)| format!("\n{}: {}", line.label, dot.text);
            let values = String::from_iter(dots.iter().map(value));
            columns.push((self.x(dots[0].1.x), format!("{at}{values}")));
        }
        columns.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut edges = vec![self.left];
        edges.extend(columns.windows(2).map(|it| px(it[0].0.midpoint(it[1].0))));
        edges.push(Self::RIGHT);
        html! {
            @for ((_, text), edges) in columns.iter().zip(edges.windows(2)) {
                @let (from, to, top) = (edges[0], edges[1], self.top);
                path.hover d=(format!("M{from} {top}H{to}v{HEIGHT}H{from}")) { title { (text) } }
            }
        }
    }
}

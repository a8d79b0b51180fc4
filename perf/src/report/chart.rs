//! Bar charts as SVG, a bar for each case.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::data::{CaseReport, Race, Report};

const WIDTH: i32 = 860;
const ROW: i32 = 18;
const TOP: i32 = 48;
const BARS: std::ops::Range<i32> = 270..WIDTH - 60;
const LONGEST_NAME: usize = 38;

const INK: RGBColor = RGBColor(40, 40, 40);
const GRID: RGBColor = RGBColor(225, 225, 225);
const GOOD: RGBColor = RGBColor(50, 110, 170);
const POOR: RGBColor = RGBColor(220, 130, 40);

#[derive(Clone, Copy)]
enum Scale {
    /// Shares of the limit, with bars from zero.
    Percent,
    /// Ratios on a logarithmic axis, with bars from one.
    Times,
}

impl Scale {
    fn position(self, value: f64) -> f64 {
        match self {
            Self::Percent => value,
            Self::Times => value.log10(),
        }
    }

    fn label(self, value: f64) -> String {
        match self {
            Self::Percent => format!("{:.0}%", 100.0 * value),
            Self::Times if value < 9.95 => format!("{value:.1}x"),
            Self::Times => format!("{value:.0}x"),
        }
    }

    fn ticks(self) -> Vec<f64> {
        match self {
            Self::Percent => (0..20).map(|quarters| f64::from(quarters) / 4.0).collect(),
            Self::Times => (-2..8)
                .map(|power| 10f64.powi(power))
                .flat_map(|decade| [decade, 3.0 * decade])
                .collect(),
        }
    }

    fn colour(self, value: f64) -> RGBColor {
        let enough = if matches!(self, Self::Percent) { 0.8 } else { 0.95 };
        if value < enough { POOR } else { GOOD }
    }
}

pub fn share_of_limit(report: &Report) -> Result<String> {
    let share = |case: &CaseReport| {
        Some(case.timing(&report.backend, 1)?.share_of_limit).filter(|_| case.memory_bound)
    };
    let bars = report.cases.iter().filter_map(|case| Some((case.name.as_str(), share(case)?)));
    draw(
        &format!("Share of the memory limit: {}, one thread", report.backend),
        Scale::Percent,
        bars.collect(),
    )
}

pub fn speed_up(report: &Report) -> Result<String> {
    let bars = report
        .cases
        .iter()
        .filter_map(|case| Some((case.name.as_str(), case.timing(&report.backend, 1)?.speed_up)));
    draw(
        &format!("Speed-up over the reference: {}, one thread", report.backend),
        Scale::Times,
        bars.collect(),
    )
}

pub fn race(race: &Race) -> Result<String> {
    let bars = race.cases.iter().filter_map(|case| Some((case.name.as_str(), case.lead()?)));
    draw(&format!("{}: lead over the fastest", race.title), Scale::Times, bars.collect())
}

fn draw(title: &str, scale: Scale, bars: Vec<(&str, f64)>) -> Result<String> {
    let positions = || bars.iter().map(|&(_, value)| scale.position(value));
    let (low, high) = (positions().fold(0.0, f64::min), positions().fold(1.0, f64::max));
    let x =
        |position: f64| BARS.start + ((position - low) / (high - low) * BARS.len() as f64) as i32;
    let text = |size: i32, side| {
        ("sans-serif", size).into_font().color(&INK).pos(Pos::new(side, VPos::Center))
    };
    let (bottom, mut svg) = (TOP + ROW * bars.len() as i32, String::new());
    let canvas =
        SVGBackend::with_string(&mut svg, (WIDTH as u32, bottom as u32 + 30)).into_drawing_area();
    canvas.fill(&WHITE)?;
    canvas.draw_text(title, &text(20, HPos::Center), (WIDTH / 2, 22))?;
    for tick in
        scale.ticks().into_iter().filter(|&tick| (low..=high).contains(&scale.position(tick)))
    {
        let at = x(scale.position(tick));
        canvas.draw(&PathElement::new(
            [(at, TOP - 4), (at, bottom)],
            if tick == 1.0 { INK } else { GRID },
        ))?;
        canvas.draw_text(&scale.label(tick), &text(14, HPos::Center), (at, bottom + 14))?;
    }
    for (top, &(name, value)) in (TOP..).step_by(ROW as usize).zip(&bars) {
        let (base, tip, middle) = (x(0.0), x(scale.position(value)), top + ROW / 2);
        let ellipsis = (name.chars().count() > LONGEST_NAME).then_some('…');
        let name: String = name.chars().take(LONGEST_NAME).chain(ellipsis).collect();
        canvas.draw_text(&name, &text(15, HPos::Right), (BARS.start - 8, middle))?;
        canvas.draw(&Rectangle::new(
            [(base.min(tip), top + 3), (base.max(tip) + 1, top + ROW - 3)],
            scale.colour(value).filled(),
        ))?;
        canvas.draw_text(
            &scale.label(value),
            &text(14, HPos::Left),
            (base.max(tip) + 6, middle),
        )?;
    }
    canvas.present()?;
    drop(canvas);
    Ok(svg)
}

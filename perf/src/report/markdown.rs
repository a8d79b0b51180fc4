//! The report as a page.

use laneops_workloads::timing::geometric_mean;

use super::data::{CaseReport, Race, Report, Timing};

/// Smaller cases measure the cost of a call more than that of memory.
const LARGE_BYTES: usize = 64 << 10;

/// Differences below this ratio may be noise.
const NOTABLE: f64 = 1.15;

/// Makes a user's text show as it is. An underscore within a word means nothing to Markdown.
fn escape(text: &str) -> String {
    let characters: Vec<_> = text.chars().collect();
    let is_word = |index: usize| characters.get(index).is_some_and(|c| c.is_alphanumeric());
    let escaped = characters.iter().enumerate().map(|(index, &c)| match c {
        '_' | '.'
            if is_word(index.wrapping_sub(1)) && is_word(index + 1) && !text.contains("www.") =>
        {
            c.to_string()
        }
        ',' | ';' | '/' | '%' | '\'' => c.to_string(),
        _ if c.is_ascii_punctuation() => format!("\\{c}"),
        _ if c.is_control() => ' '.to_string(),
        _ => c.to_string(),
    });
    escaped.collect()
}

fn time(nanoseconds: f64) -> String {
    match nanoseconds {
        ..1e3 => format!("{nanoseconds:.0} ns"),
        ..1e5 => format!("{:.1} µs", nanoseconds / 1e3),
        ..1e7 => format!("{:.0} µs", nanoseconds / 1e3),
        _ => format!("{:.1} ms", nanoseconds / 1e6),
    }
}

/// The first column is text, and the others are figures.
fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let rows: String = rows.map(|cells| format!("| {} |\n", cells.join(" | "))).collect();
    format!("| {} |\n|---|{}\n{rows}", header.join(" | "), "--:|".repeat(header.len() - 1))
}

fn listed(cases: &[(&CaseReport, f64)], figure: impl Fn(f64) -> String) -> String {
    let items: Vec<_> = cases
        .iter()
        .take(5)
        .map(|&(case, value)| format!("{} ({})", escape(&case.name), figure(value)))
        .collect();
    let more =
        cases.len().checked_sub(5).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
    items.join(", ") + &more.unwrap_or_default()
}

/// The cases that have a `figure`, lowest first.
fn ranked(
    report: &Report,
    figure: impl Fn(&CaseReport, &Timing) -> Option<f64>,
) -> Vec<(&CaseReport, f64)> {
    let figures = report
        .cases
        .iter()
        .filter_map(|case| Some((case, figure(case, case.timing(&report.backend, 1)?)?)));
    let mut figures: Vec<_> = figures.collect();
    figures.sort_by(|a, b| a.1.total_cmp(&b.1));
    figures
}

/// For a recorded program, its calls by their share of the time that all of them take.
fn shares_of_time(report: &Report) -> String {
    let mut totals = ranked(report, |case, _| {
        Some(case.calls? as f64 * case.timing(&report.backend, report.threads)?.p50_ns)
    });
    totals.reverse();
    let all: f64 = totals.iter().map(|&(_, total)| total).sum();
    let rows = totals.iter().take(20).map(|&(case, total)| {
        let share = case
            .timing(&report.backend, 1)
            .filter(|_| case.memory_bound)
            .map(|serial| serial.share_of_limit);
        vec![
            escape(&case.name),
            escape(&format!("{} {:?}", case.dtype, case.shape)),
            case.calls.unwrap_or_default().to_string(),
            time(total),
            format!("{:.1}%", 100.0 * total / all),
            share.map_or("–".into(), |share| format!("{:.0}%", 100.0 * share)),
        ]
    });
    if totals.is_empty() {
        return String::new();
    }
    let header = ["case", "tensor", "calls", "time", "share of time", "of limit"];
    format!(
        "## Where the time goes\n\nThe recorded calls take {} in all.\n\n{}\n",
        time(all),
        table(&header, rows)
    )
}

/// Where the time goes, what is slow, and what to set.
pub fn summary(report: &Report) -> String {
    let (backend, threads) = (escape(&report.backend), report.threads);
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let mut shares = ranked(report, |case, serial| {
        (case.memory_bound && case.bytes >= LARGE_BYTES).then_some(serial.share_of_limit)
    });
    let mut text = shares_of_time(report) + "## What is slow here\n\n";
    if shares.is_empty() {
        text +=
            "No case of 64 KiB or more is bound by memory, so there is no limit to compare with.\n";
    } else {
        let mean = percent(geometric_mean(shares.iter().map(|&(_, share)| share)));
        text += &format!(
            "On one {backend} thread, the {} cases of 64 KiB and up that memory bounds reach {mean} of its limit (geometric mean).\n",
            shares.len()
        );
        shares.retain(|&(_, share)| share < 0.8);
        text += &match shares[..] {
            [] => "None is below 80%.\n".into(),
            _ => format!("Below 80%, slowest first: {}.\n", listed(&shares, percent)),
        };
    }

    text += "\n## What to set\n\n";
    let mean_time = |name: &str| {
        geometric_mean(report.cases.iter().filter_map(|case| Some(case.timing(name, 1)?.p50_ns)))
    };
    let backends =
        report.cases.iter().take(1).flat_map(|case| &case.timings).map(|timing| &timing.backend);
    text += &match backends.min_by(|a, b| mean_time(a).total_cmp(&mean_time(b))) {
        Some(best)
            if *best != report.backend
                && mean_time(best) * NOTABLE > mean_time(&report.backend) =>
        {
            format!(
                "- **Backend:** nothing. {} is no more than noise ahead of {backend}.\n",
                escape(best)
            )
        }
        Some(best) if *best != report.backend => format!(
            "- **Backend:** set LANEOPS\\_BACKEND to {}, which is faster than {backend}.\n",
            escape(best)
        ),
        _ => format!("- **Backend:** nothing. {backend} is the fastest, and is already in use.\n"),
    };
    let gain = |case: &CaseReport, serial: &Timing| {
        Some(serial.p50_ns / case.timing(&report.backend, threads)?.p50_ns)
    };
    let (mut helped, mut hurt) = (ranked(report, gain), ranked(report, gain));
    helped.retain(|&(_, gain)| gain > NOTABLE);
    helped.reverse();
    hurt.retain(|&(_, gain)| gain < 1.0 / NOTABLE);
    let times = |gain: f64| format!("{gain:.1}x");
    text += &match helped[..] {
        [] => "- **Threads:** they help no case here, so use a serial context.\n".into(),
        _ => format!(
            "- **Threads:** {threads} of them help {}. Use a serial context if requests already keep every core busy.\n",
            listed(&helped, times)
        ),
    };
    text + &match hurt[..] {
        [] => "- **Profile:** threads slow no case down. `laneops-perf tune` may still find better thresholds.\n".into(),
        _ => format!(
            "- **Profile:** threads slow down {}. Run `laneops-perf tune` and load its profile.\n",
            listed(&hurt, times)
        ),
    }
}

pub fn page(report: &Report, races: &[(String, Race)]) -> String {
    let timings = report.cases.iter().flat_map(|case| {
        case.timings.iter().map(|timing| {
            vec![
                escape(&case.name),
                escape(&timing.backend),
                timing.threads.to_string(),
                time(timing.p50_ns),
                time(timing.p99_ns),
                format!("{:.1}", timing.bytes_per_second / 1e9),
                format!("{:.1}x", timing.speed_up),
                format!(
                    "{:.0}%{}",
                    100.0 * timing.share_of_limit,
                    if case.memory_bound { "" } else { " †" }
                ),
            ]
        })
    });
    let limits = report.cases.iter().map(|case| {
        let (model, shape) = (&case.hifi_modelled, format!("{} {:?}", case.dtype, case.shape));
        let scale = if model.bytes == case.bytes {
            String::new()
        } else {
            format!(" for {} bytes", model.bytes)
        };
        let limit = format!("{} ({})", time(case.limit_ns), escape(&case.limit_way));
        vec![
            escape(&case.name),
            escape(&shape),
            escape(&case.strategy),
            case.bytes.to_string(),
            limit,
            format!("{}{scale}", model.min_cycles),
        ]
    });
    format!(
        "# laneops performance report\n\n{}; {}; commit {}.\n\n{}\n![Share of the memory limit](limit.svg)\n\n{}\
         ## Every measurement\n\n\
         Backends and the limit took turns in one process, writing into preallocated outputs with warm caches. \
         Bytes are those read or those written, whichever are more. Calls under 3 µs are timed in batches, which \
         narrows their p99. † marks a case that memory does not bound: random numbers, or a reduction that stops early.\n\n\
         ![Speed-up over the reference](speed-up.svg)\n\n{}\n\
         ## Strategies, limits and the HiFi model\n\n\
         The limit is the fastest way found to read and write as many bytes on one thread. The HiFi figure is \
         **modelled, not measured**: an uncalibrated lower bound from the issue slots. Large cases are modelled scaled down.\n\n{}",
        escape(&report.cpu),
        escape(&report.compiler),
        escape(&report.commit),
        summary(report),
        races.iter().map(|(name, race)| race_section(name, race)).collect::<String>(),
        table(
            &["case", "backend", "threads", "p50", "p99", "GB/s", "speed-up", "of limit"],
            timings
        ),
        table(&["case", "tensor", "strategy", "bytes", "limit", "HiFi cycles, modelled"], limits),
    )
}

fn race_section(name: &str, race: &Race) -> String {
    let peers: Vec<_> = race.peers.iter().map(|peer| escape(peer)).collect();
    let header: Vec<_> = ["case", "laneops"]
        .into_iter()
        .chain(peers.iter().map(String::as_str))
        .chain(["lead"])
        .collect();
    let rows = race.cases.iter().map(|case| {
        let peers = case.peers_ns.iter().map(|peer| peer.map_or("–".into(), time));
        let lead = case.lead().map_or("–".into(), |lead| format!("{lead:.2}x"));
        [escape(&case.name), time(case.laneops_ns)].into_iter().chain(peers).chain([lead]).collect()
    });
    let leads = || race.cases.iter().filter_map(|case| case.lead());
    format!(
        "## {}\n\n{}\n\nLead over the fastest peer: **{:.1}x** as a geometric mean, and {:.2}x at the least ([chart](<races/{}.svg>)).\n\n{}\n",
        escape(&race.title),
        escape(&race.method),
        geometric_mean(leads()),
        leads().fold(f64::INFINITY, f64::min),
        escape(name),
        table(&header, rows),
    )
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn names_stay_text() {
        assert_eq!(escape("any.mask_1m"), "any.mask_1m");
        assert_eq!(escape("a|<b> _c_ [d](e) `f` &lt;"), r"a\|\<b\> \_c\_ \[d\]\(e\) \`f\` \&lt;");
    }
}

//! Every family of calls against AMD's CLR: beside few live objects, as many as a large program has, and ten times that.

use anyhow::{Context, Result, ensure};

use crate::comparison::{Comparison, Program};
use crate::table;

/// Each with a family that launches a kernel.
const PROGRAMS: [(&str, &str); 2] =
    [("tools/bench/calls/hip.hip", "events"), ("tools/bench/calls/opencl.cpp", "cl_queues")];
const FEW: u32 = 10;

/// One case at one scale, in nanoseconds.
#[derive(Clone, Copy)]
struct Cost {
    ours: f64,
    amd: f64,
    /// The part of either that is the driver's own, where that has been measured.
    driver: f64,
}

impl Cost {
    fn of(comparison: &Comparison, name: &str) -> Option<Self> {
        let (ours, amd) = comparison.figures(name)?;
        let driver = comparison.figures(&format!("{name}.driver")).map_or(0.0, |(ours, amd)| ours.min(amd));
        Some(Self { ours, amd, driver })
    }

    /// What is left without the driver. A difference of under a tenth is too small to measure, and counts as a tenth.
    fn own_part(self, total: f64) -> f64 {
        (total - self.driver).max(total / 10.0)
    }

    /// Whether the driver takes so much of both times that the rest cannot be measured.
    fn is_mostly_driver(self) -> bool {
        self.driver >= 0.85 * self.ours.max(self.amd)
    }

    fn ratio(self) -> f64 {
        self.own_part(self.amd) / self.own_part(self.ours)
    }
}

struct Case {
    name: String,
    /// At each scale, rising.
    costs: Vec<Cost>,
}

impl Case {
    fn is_mostly_driver(&self) -> bool {
        self.costs.iter().all(|cost| cost.is_mostly_driver())
    }

    fn worst_ratio(&self) -> f64 {
        self.costs.iter().map(|cost| cost.ratio()).fold(f64::INFINITY, f64::min)
    }

    /// By what factor our cost grows with the last tenfold rise in live objects, leaving out what the driver adds.
    fn growth(&self) -> f64 {
        let [.., large, tenfold] = self.costs[..] else { return 1.0 };
        (tenfold.ours - (tenfold.driver - large.driver).max(0.0)) / large.ours
    }

    fn print(&self) {
        let first = self.costs[0];
        let last = self.costs[self.costs.len() - 1];
        let driver = if first.driver > 0.0 { format!("{:.0}", first.driver) } else { String::new() };
        let mut cells = vec![driver];
        for cost in [first, last] {
            cells.extend([
                format!("{:.0}", cost.ours),
                format!("{:.0}", cost.amd),
                format!("{:.1}", cost.ratio()),
            ]);
        }
        cells.push(format!("{:.1}", self.growth()));
        table::row(&self.name, &cells);
    }
}

/// Measures the families that are named, or all.
pub fn measure(chosen: &[String], rounds: u32) -> Result<()> {
    let columns = ["Case", "Driver", "Few: clr-rs", "AMD", "Ratio", "Many: clr-rs", "AMD", "Ratio", "Growth"];
    table::header("Host cost on the null device, in ns", &columns);
    let mut cases = Vec::new();
    for (source, launching_family) in PROGRAMS {
        let program = Program::compile(source, &["-lhsa-runtime64"])?;
        program.check_runtimes(&[launching_family])?;
        for (family, large, _) in program.list()?.lines().filter_map(table::parse_line) {
            if chosen.is_empty() || chosen.iter().any(|name| name == family) {
                let measured =
                    measure_family(&program, family, large as u32, rounds).context(family.to_owned())?;
                measured.iter().for_each(Case::print);
                cases.extend(measured);
            }
        }
    }
    ensure!(!cases.is_empty(), "no family is named {}", chosen.join(" or "));
    summarise(&cases);
    Ok(())
}

fn measure_family(program: &Program, family: &str, large: u32, rounds: u32) -> Result<Vec<Case>> {
    let scales = if large == 0 { vec![FEW] } else { vec![FEW, large, 10 * large] };
    let mut comparisons = Vec::new();
    for live in scales {
        comparisons.push(Comparison::measure(program, &[family, &live.to_string()], rounds)?);
    }
    let case = |name: &str| {
        let costs: Option<_> = comparisons.iter().map(|comparison| Cost::of(comparison, name)).collect();
        Ok(Case { name: name.to_owned(), costs: costs.with_context(|| format!("{name} lacks a figure"))? })
    };
    comparisons[0].names().map(case).collect()
}

fn summarise(cases: &[Case]) {
    let list = |title: &str, is_listed: fn(&Case) -> bool| {
        let names: Vec<_> =
            cases.iter().filter(|case| is_listed(case)).map(|case| case.name.as_str()).collect();
        println!("{title}: {} of {}. {}", names.len(), cases.len(), names.join(" "));
    };
    let ratios: Vec<_> = cases.iter().map(Case::worst_ratio).collect();
    println!("\nGeometric mean of each case's worst ratio: {:.1}", table::geometric_mean(&ratios));
    list("Nearly all the driver's", Case::is_mostly_driver);
    list("Slower than AMD's at some scale", |case| !case.is_mostly_driver() && case.worst_ratio() < 1.0);
    list("Under twice as cheap at some scale", |case| !case.is_mostly_driver() && case.worst_ratio() < 2.0);
    list("More than doubles with ten times the objects", |case| case.growth() > 2.0);
}

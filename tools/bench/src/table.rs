//! Statistics, and tables in the form that docs/performance.md takes.

/// Figures by name, in the order first seen.
#[derive(Default)]
pub struct Samples(Vec<(String, Vec<f64>)>);

impl Samples {
    pub fn add(&mut self, name: &str, value: f64) {
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, values)) => values.push(value),
            None => self.0.push((name.to_owned(), vec![value])),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    pub fn median(&self, name: &str) -> Option<f64> {
        let mut values = self.0.iter().find(|(known, _)| known == name)?.1.clone();
        values.sort_by(f64::total_cmp);
        Some((values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0)
    }
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

/// Splits one of the programs' lines into a name, a figure and a third field.
pub fn parse_line(line: &str) -> Option<(&str, f64, &str)> {
    let mut fields = line.split('\t');
    Some((fields.next()?, fields.next()?.parse().ok()?, fields.next()?))
}

pub fn header(title: &str, columns: &[&str]) {
    println!("\n{title}\n");
    row(columns[0], &columns[1..]);
    println!("|{:-<37}|{}", "", format!("{:->15}|", ":").repeat(columns.len() - 1));
}

pub fn row(name: &str, cells: &[impl AsRef<str>]) {
    let cells: String = cells.iter().map(|cell| format!(" {:>13} |", cell.as_ref())).collect();
    println!("| {name:35} |{cells}");
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_an_outlier_and_the_mean_is_geometric() {
        let mut samples = Samples::default();
        for (name, value) in [("odd", 900.0), ("even", 1.0), ("odd", 2.0), ("odd", 3.0), ("even", 2.0)] {
            samples.add(name, value);
        }
        assert_eq!((samples.median("odd"), samples.median("even")), (Some(3.0), Some(1.5)));
        assert!((geometric_mean(&[0.5, 8.0]) - 2.0).abs() < 1e-12);
    }
}

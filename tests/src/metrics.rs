//! One scrape of `/metrics`.

/// Text in the Prometheus exposition format.
pub struct Metrics(pub String);

impl Metrics {
    /// The sum of the series with this name and these labels among theirs, or `None` if there is no
    /// such series.
    pub fn get(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let wanted: Vec<String> = labels
            .iter()
            .map(|(key, value)| format!(",{key}=\"{value}\""))
            .collect();
        self.series()
            .filter(|(series, _)| series.split('{').next() == Some(name))
            .filter(|(series, _)| {
                wanted
                    .iter()
                    .all(|label| series.replacen('{', ",", 1).contains(label))
            })
            .map(|(_, value)| value)
            .reduce(|sum, value| sum + value)
    }

    /// Each series, as `name{labels}`, with its value.
    pub fn series(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| {
                let (series, value) = line.rsplit_once(' ')?;
                Some((series, value.parse().ok()?))
            })
    }
}

//! Running commands, and reading their results.

use std::process::{Command, ExitStatus};

use serde_json::Value;

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

pub trait Run {
    /// Runs to the end, whatever the status.
    fn finish(&mut self) -> Finished;
    /// Runs to the end, which must be a success.
    fn succeed(&mut self) -> Finished;
    /// Runs to the end, which must be `code`, and returns the messages.
    fn fail(&mut self, code: i32) -> String;
    /// Runs to a successful end, and parses the output.
    fn json(&mut self) -> Value;
}

impl Run for Command {
    fn finish(&mut self) -> Finished {
        let output = self.output().unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
        assert!(!stderr.contains("panicked at"), "{self:?}: {stderr}");
        Finished { status: output.status, stdout, stderr }
    }

    #[track_caller]
    fn succeed(&mut self) -> Finished {
        let finished = self.finish();
        assert!(finished.status.success(), "{self:?}: {}\n{}", finished.status, finished.stderr);
        finished
    }

    #[track_caller]
    fn fail(&mut self, code: i32) -> String {
        let finished = self.finish();
        assert_eq!(finished.status.code(), Some(code), "{self:?}: {}", finished.stderr);
        finished.stderr
    }

    #[track_caller]
    fn json(&mut self) -> Value {
        let stdout = self.succeed().stdout;
        serde_json::from_str(&stdout).unwrap_or_else(|error| panic!("{error} in {stdout}"))
    }
}

/// The rows of a document's first event.
#[track_caller]
pub fn rows(document: &Value) -> &[Value] {
    document["events"][0]["rows"].as_array().unwrap_or_else(|| panic!("no rows in {document:#}"))
}

/// The first event's row for `symbol`, which must be there.
#[track_caller]
pub fn row<'a>(document: &'a Value, symbol: &str) -> &'a Value {
    let found = rows(document).iter().find(|row| row["symbol"] == symbol);
    found.unwrap_or_else(|| panic!("no row for {symbol} in {document:#}"))
}

/// The percentage of the first event's period that `symbol` has with its callees; 0 without a row.
pub fn share(report: &Value, symbol: &str) -> f64 {
    let named = rows(report).iter().filter(|row| row["symbol"] == symbol);
    let period: f64 = named.map(|row| row["total_period"].as_f64().unwrap()).sum();
    100.0 * period / report["events"][0]["period"].as_f64().unwrap()
}

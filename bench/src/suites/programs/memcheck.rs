//! The `programs` suite with `--memcheck`: the `guard` level beside Valgrind's memcheck.

use super::{Programs, Run};
use crate::results::Bound::AtMost;
use crate::results::{LARDER, Row, Target, with_metric};
use crate::runner::{Figures, output_of};
use crate::suites::{Repeatable, Suite};
use crate::{builder, libraries, options::Options};
use anyhow::{Context, Result, ensure};
use std::{fs, process::Command};

const GUARD: &str = "larder-guard";
const MEMCHECK: &str = "memcheck";

#[derive(Default)]
pub struct Memcheck {
    programs: Programs,
    memcheck: Repeatable,
}

impl Memcheck {
    fn under_guard(&self, case: &str) -> Result<Figures> {
        let folder = builder::target_dir().join("guard-run");
        let _ = fs::remove_dir_all(&folder);
        let library = libraries::preload(LARDER)?.context("Larder has a library")?;
        let mut command = Run::command(case);
        command.env("KEEP", &folder);
        command.args([&format!("LD_PRELOAD={library}"), "LARDER_TRACK=guard"]);
        let figures = self.programs.compare(case, Run::by(&mut command)?)?;
        let errors = fs::read(folder.join("stderr"))?;
        let errors = String::from_utf8_lossy(&errors);
        ensure!(!errors.contains("larder: "), "it was reported:\n{errors}");
        Ok(figures)
    }

    fn under_memcheck(&self, case: &str) -> Result<Figures> {
        let mut command = Run::command(case);
        command.env("LIMIT", "3600");
        command.args(["valgrind", "--tool=memcheck", "--quiet"]);
        self.programs.compare(case, Run::by(&mut command)?)
    }
}

impl Suite for Memcheck {
    fn cases(&self) -> Vec<&'static str> {
        self.programs.cases()
    }

    fn subjects(&self) -> Vec<&'static str> {
        vec![GUARD, MEMCHECK]
    }

    fn method(&self, _: &Options) -> String {
        "Every run gave glibc's output, and guard reported nothing; memcheck ran once".into()
    }

    fn build(&self, subject: &str, _: &Options) -> Result<()> {
        match subject {
            GUARD => libraries::build(LARDER),
            _ => output_of(Command::new("valgrind").arg("--version")).map(drop),
        }
    }

    fn measure(&self, case: &str, subject: &str, _: &Options) -> Result<Figures> {
        match subject {
            GUARD => self.under_guard(case),
            _ => (self.memcheck).measure_once(case, subject, || self.under_memcheck(case)),
        }
    }

    fn targets(&self, rows: &[Row]) -> Vec<Target> {
        let shares = with_metric(rows, "ns")
            .filter_map(|row| Some((row.case, row.median(GUARD)? / row.median(MEMCHECK)?)));
        let what = "Time under guard over memcheck's, worst program";
        vec![Target::for_each(what, AtMost(1.0 / 3.0), shares)]
    }
}

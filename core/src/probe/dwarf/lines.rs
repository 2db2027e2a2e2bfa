//! The addresses at which the lines of a function begin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::entry::Unit;
use super::{DebugInfo, InstanceId};
use crate::probe::names;

#[derive(Default)]
pub(super) struct LineTable {
    /// By their number.
    files: Vec<String>,
    /// Those that begin a statement, by address.
    rows: Vec<Row>,
}

struct Row {
    address: u64,
    view: u64,
    file: usize,
    line: u32,
    column: u64,
    ends_prologue: bool,
}

/// A place at which a line's code begins, in one copy of its function.
#[derive(Clone, Copy, Debug)]
pub(in crate::probe) struct Statement {
    pub instance: InstanceId,
    pub address: u64,
    /// How many rows of the line table precede it at the same address.
    pub view: u64,
    pub line: u32,
    column: u64,
}

impl LineTable {
    fn read(unit: &Unit) -> Option<Self> {
        let unit = unit.in_binary();
        let program = unit.line_program.clone()?;
        let header = program.header();
        let text =
            |value| Some(String::from_utf8_lossy(&unit.attr_string(value).ok()?).into_owned());
        let path = |number| {
            let file = header.file(number)?;
            let start =
                unit.comp_dir.as_ref().map(|folder| String::from_utf8_lossy(folder).into_owned());
            let parts = [start, file.directory(header).and_then(text), text(file.path_name())];
            Some(parts.into_iter().flatten().collect::<PathBuf>().to_string_lossy().into_owned())
        };
        let files =
            (0..=header.file_names().len() as u64).map(|index| path(index).unwrap_or_default());
        let mut table = Self { files: files.collect(), rows: Vec::new() };
        let mut rows = program.rows();
        let mut previous = None;
        let mut view = 0;
        while let Ok(Some((_, row))) = rows.next_row() {
            view = if previous == Some(row.address()) { view + 1 } else { 0 };
            previous = (!row.end_sequence()).then(|| row.address());
            if let Some(line) = row.line().filter(|_| row.is_stmt() && !row.end_sequence()) {
                table.rows.push(Row {
                    address: row.address(),
                    view,
                    file: row.file_index() as usize,
                    line: line.get() as u32,
                    column: match row.column() {
                        gimli::ColumnType::Column(column) => column.get(),
                        gimli::ColumnType::LeftEdge => 0,
                    },
                    ends_prologue: row.prologue_end(),
                });
            }
        }
        table.rows.sort_by_key(|row| row.address);
        Some(table)
    }

    fn file(&self, number: usize) -> &str {
        self.files.get(number).map_or("", String::as_str)
    }
}

impl DebugInfo {
    fn table(&self, unit: usize) -> &LineTable {
        let unit = &self.units.all[unit];
        unit.lines.get_or_init(|| LineTable::read(unit).unwrap_or_default())
    }

    /// The rows in a function's code, each with its file.
    fn rows(&self, host: InstanceId) -> impl Iterator<Item = (&Row, &str)> {
        let table = self.table(self.instances[host.0].id.0);
        self.ranges(host).iter().flat_map(move |range| {
            let rows = &table.rows[table.rows.partition_point(|row| row.address < range.start)..];
            let rows = rows.iter().take_while(|row| row.address < range.end);
            rows.map(move |row| (row, table.file(row.file)))
        })
    }

    /// The file and the line that declare a function.
    pub fn declaration(&self, id: InstanceId) -> Option<(&str, u32)> {
        let entry = self.entry_of(id)?;
        let holder = entry.holder(gimli::DW_AT_decl_file)?;
        let file = self.table(holder.unit).file(holder.number(gimli::DW_AT_decl_file)? as usize);
        Some((file, entry.number(gimli::DW_AT_decl_line)? as u32))
    }

    /// Where a function has stored its parameters, if it does so before anything else.
    pub fn after_prologue(&self, id: InstanceId) -> Option<u64> {
        let start = self.start(id);
        let marked = self.rows(id).find(|(row, _)| row.ends_prologue);
        marked
            .or_else(|| self.rows(id).find(|(row, _)| row.address > start))
            .map(|found| found.0.address)
    }

    /// The statements in a function's code that `wanted` accepts by file and line, each with the
    /// instance that was written around it.
    fn statements_in(
        &self,
        host: InstanceId,
        wanted: impl Fn(&str, u32) -> bool,
    ) -> Vec<Statement> {
        let rows: Vec<_> = self.rows(host).filter(|(row, file)| wanted(file, row.line)).collect();
        let mut calls = self.inlined_calls(host, &wanted);
        if rows.is_empty() {
            return calls;
        }
        let family: Vec<_> =
            self.family(host).filter_map(|id| Some((id, self.declaration(id)?))).collect();
        let statement = |(row, file): (&Row, &str)| {
            let holders = family.iter().filter_map(|&(id, (declared_in, first))| {
                let ranges = (first <= row.line && declared_in == file).then(|| self.ranges(id))?;
                let within = ranges.iter().any(|range| range.contains(&row.address));
                // A statement without code of its own stands at the next instruction.
                let borders = self.start(id) == row.address
                    || ranges.iter().any(|range| range.end == row.address);
                let begun = self.start(id) != row.address || self.start_view(id) <= row.view;
                (within || borders).then_some((first, begun, within, id))
            });
            let Row { address, view, line, column, .. } = *row;
            Some(Statement { instance: holders.max()?.3, address, view, line, column })
        };
        let own: Vec<_> = rows.into_iter().filter_map(statement).collect();
        let known: BTreeSet<_> =
            own.iter().map(|statement| (statement.instance, statement.line)).collect();
        calls.retain(|call| !known.contains(&(call.instance, call.line)));
        [own, calls].concat()
    }

    /// A line may have no code but what was inlined into it.
    fn inlined_calls(
        &self,
        host: InstanceId,
        wanted: impl Fn(&str, u32) -> bool,
    ) -> Vec<Statement> {
        let table = self.table(self.instances[host.0].id.0);
        let call = |id: InstanceId| {
            let entry = self.entry_of(id)?;
            let file = table.file(entry.number(gimli::DW_AT_call_file)? as usize);
            let line = entry
                .number(gimli::DW_AT_call_line)
                .map(|line| line as u32)
                .filter(|line| wanted(file, *line))?;
            let instance = InstanceId(id.0 - self.instances[id.0].inlined_into);
            self.declaration(instance)
                .filter(|declared| declared.0 == file && declared.1 <= line)?;
            let (address, view) = (self.start(id), self.start_view(id));
            let column = entry.number(gimli::DW_AT_call_column).unwrap_or(0);
            Some(Statement { instance, address, view, line, column })
        };
        self.family(host).skip(1).filter_map(call).collect()
    }

    /// The statements of these copies of a function.
    pub fn statements(&self, instances: &[InstanceId]) -> Vec<Statement> {
        let files: BTreeSet<_> =
            instances.iter().filter_map(|id| Some(self.declaration(*id)?.0)).collect();
        let hosts: BTreeSet<_> = instances.iter().map(|id| self.host(*id)).collect();
        let wanted: BTreeSet<_> = instances.iter().collect();
        let all = hosts
            .into_iter()
            .flat_map(|host| self.statements_in(host, |file, _| files.contains(file)));
        all.filter(|statement| wanted.contains(&statement.instance)).collect()
    }

    /// The source files, each once.
    pub fn files(&self) -> BTreeSet<&str> {
        (0..self.units.own).flat_map(|unit| &self.table(unit).files).map(String::as_str).collect()
    }

    /// The statements of a file on the lines that `wanted` accepts.
    pub fn statements_of_file(&self, typed: &str, wanted: impl Fn(u32) -> bool) -> Vec<Statement> {
        let files: BTreeSet<_> =
            self.files().into_iter().filter(|path| names::is_file(typed, path)).collect();
        let wanted = |file: &str, line| wanted(line) && files.contains(file);
        let has_file =
            |unit| self.table(unit).files.iter().any(|path| files.contains(path.as_str()));
        let units: BTreeSet<_> = (0..self.units.own).filter(|unit| has_file(*unit)).collect();
        let hosts = self.hosts().filter(|host| units.contains(&self.instances[host.0].id.0));
        hosts.flat_map(|host| self.statements_in(host, wanted)).collect()
    }

    /// Of the statements of one line, those that together are passed once each time that it runs.
    pub fn once_each(&self, statements: Vec<Statement>) -> Vec<Statement> {
        let mut by_instance = BTreeMap::<_, Vec<_>>::new();
        statements.into_iter().for_each(|statement| {
            by_instance.entry(statement.instance).or_default().push(statement)
        });
        let mut chosen = Vec::new();
        for (instance, mut rows) in by_instance {
            if self.marks_statements(instance) {
                let first = rows.iter().map(|row| row.column).min();
                rows.retain(|row| Some(row.column) == first);
            } else if rows.len() > 1 {
                let starts = self.starts_of_line(instance, &rows);
                rows.retain(|row| starts.contains(&row.address));
            }
            rows.dedup_by_key(|row| row.address);
            chosen.extend(rows);
        }
        chosen
    }

    /// Optimising gcc marks where each copy of a statement begins. Other compilers mark each piece
    /// of a line's code.
    fn marks_statements(&self, id: InstanceId) -> bool {
        let root = self.units.root(self.instances[id.0].id.0);
        let producer = root.and_then(|root| root.text(gimli::DW_AT_producer)).unwrap_or_default();
        let level = producer.split(' ').rfind(|word| word.starts_with("-O"));
        producer.starts_with("GNU") && level.is_some_and(|level| level != "-O0")
    }

    /// The pieces that no other precedes, and copies of them in loops that avoid those.
    fn starts_of_line(&self, id: InstanceId, rows: &[Statement]) -> BTreeSet<u64> {
        let pieces = rows.iter().map(|row| row.address).collect();
        let code = self.binary.decode(self.ranges(self.host(id)));
        let mut starts = code.as_ref().map(|code| code.first_of(&pieces)).unwrap_or_default();
        if starts.is_empty() {
            starts.extend(pieces.first());
        }
        let columns: BTreeSet<_> =
            rows.iter().filter(|row| starts.contains(&row.address)).map(|row| row.column).collect();

        for row in rows.iter().filter(|row| columns.contains(&row.column)) {
            if code.as_ref().is_some_and(|code| code.repeats_without(row.address, &starts)) {
                starts.insert(row.address);
            }
        }
        starts
    }
}

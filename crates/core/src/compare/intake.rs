//! From records to candidates: sift, then type and hash what is left.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, new_null_array};
use arrow::datatypes::{Schema, SchemaRef};
use rowprint_values::{Reading, canonical, conform};

use super::block::{Block, Fate, Intent};
use super::faults::{Faults, origin};
use super::held::Payload;
use super::{Holder, Keep, KeyTest, Read, Request};
use crate::catalogue::{Catalogue, Column, ColumnId, Role, Test};
use crate::cells::Cells;
use crate::hash::{Print, add_column, hash64};
use crate::index::{Finder, Lookup, Parked, Positions, Slots};
use crate::parallel::lock;
use crate::source::{Flaw, Parsed, Part, Record, Sieve};
use crate::spool::Spool;
use crate::{Cause, Error, Result};

/// What the threads of a run share while they read.
pub(super) struct Shared<'a> {
    request: &'a Request<'a>,
    catalogue: Mutex<Catalogue>,
    deleted_when: Option<Test>,
    rank: Option<ColumnId>,
    print_seed: u64,
    faults: Mutex<Faults>,
    held: Spool,
    parked: Spool,
    has_failed: AtomicBool,
}

impl<'a> Shared<'a> {
    pub fn new(request: &'a Request<'a>, rank: Option<ColumnId>) -> Result<Self> {
        let catalogue = &request.catalogue;
        let filter = catalogue.meaning().deleted_when.as_ref().filter(|_| !request.is_replay);
        let mut print_seed = catalogue.print_seed();
        if filter.is_some_and(|filter| filter.to_string().to_uppercase().contains("AS_OF")) {
            // The same bytes may be a row today and a delete tomorrow.
            print_seed = hash64(print_seed, &request.as_of.timestamp_micros().to_le_bytes());
        }
        Ok(Self {
            request,
            catalogue: Mutex::new(catalogue.clone()),
            deleted_when: filter
                .map(|f| catalogue.bind(f, "--deleted-when", request.as_of))
                .transpose()?,
            rank,
            print_seed,
            faults: Mutex::new(Faults::new(request.leniency)),
            held: Spool::new(request.runtime.held_bytes),
            // An index would call nearly all of them back, to compare their keys.
            parked: Spool::new(if request.index.segments() == 0 {
                request.runtime.held_bytes / 16
            } else {
                usize::MAX
            }),
            has_failed: AtomicBool::new(false),
        })
    }

    pub fn catalogue(&self) -> MutexGuard<'_, Catalogue> {
        lock(&self.catalogue)
    }

    pub fn finish(self) -> (Catalogue, Faults) {
        (self.catalogue().clone(), std::mem::take(&mut *lock(&self.faults)))
    }

    /// Whether a column's values matter even if they are neither compared nor stored.
    fn consults(&self, id: ColumnId) -> bool {
        self.rank == Some(id)
            || self.deleted_when.as_ref().is_some_and(|test| test.columns.contains(&id))
    }
}

/// What the columns of a source's schema are.
struct Binding {
    schema: SchemaRef,
    /// For each field of the schema that is wanted, its place, and its column.
    columns: Vec<(usize, ColumnId, Column)>,
    key: Vec<ColumnId>,
    known_columns: usize,
    stored: SchemaRef,
}

/// Records that have been asked for and not yet parsed.
#[derive(Default)]
struct Waiting {
    positions: Positions,
    prints: Vec<Print>,
    sizes: Vec<u32>,
    homes: Vec<u32>,
}

/// One thread's share of the reading.
pub(super) struct Intake<'a> {
    shared: &'a Shared<'a>,
    finder: Finder<'a>,
    part: (u64, String),
    misses: Vec<u32>,
    waiting: Waiting,
    binding: Option<Arc<Binding>>,
    blocks: Vec<Block>,
    bytes: u64,
    suppressed: u64,
}

impl<'a> Intake<'a> {
    pub fn new(shared: &'a Shared<'a>, lookup: &'a Lookup<'a>) -> Self {
        Self {
            shared,
            finder: Finder::new(lookup),
            part: (0, String::new()),
            misses: Vec::new(),
            waiting: Waiting::default(),
            binding: None,
            blocks: Vec::new(),
            bytes: 0,
            suppressed: 0,
        }
    }

    pub fn read(&mut self, part: &dyn Part, number: usize, name: &str) -> Result<()> {
        self.part = (origin(number), name.into());
        part.read(self).inspect_err(|_| self.shared.has_failed.store(true, Relaxed))?;
        assert!(self.waiting.positions.len() == 0, "the reader of {name} left records unparsed");
        Ok(())
    }

    pub fn hand_over(&mut self, read: &mut Read) {
        read.blocks.append(&mut self.blocks);
        read.bytes += self.bytes;
        read.suppressed += self.suppressed;
        for (edit, seen) in read.edits.iter_mut().zip(&mut self.finder.seen) {
            edit.seen.extend(std::mem::take(seen));
        }
    }

    /// Makes the rows of suppressed keys blank. One whose key may have been misread stays a bad
    /// row, so that it gets no other key deleted; those are returned, as their text must not show.
    fn suppress(
        &mut self,
        is_suppressed: KeyTest,
        keys: &Cells,
        intents: &mut [Intent],
        flaws: &mut [Flaw],
    ) -> Vec<usize> {
        let unsound: BTreeSet<usize> =
            flaws.iter().filter(|flaw| !flaw.key_is_sound).map(|flaw| flaw.row).collect();
        let rows = (0..keys.len())
            .filter(|&row| intents[row] != Intent::Blank && is_suppressed(keys.get(row)));
        let (withheld, dropped): (Vec<usize>, _) = rows.partition(|row| unsound.contains(row));
        self.suppressed += dropped.len() as u64;
        dropped.into_iter().for_each(|row| intents[row] = Intent::Blank);
        for flaw in flaws.iter_mut().filter(|flaw| withheld.binary_search(&flaw.row).is_ok()) {
            flaw.problem = "the row cannot be read, and seems to have an erased key".into();
        }
        withheld
    }

    fn bind(&mut self, schema: SchemaRef) -> Result<Arc<Binding>> {
        if let Some(binding) = self.binding.as_ref().filter(|binding| binding.schema == schema) {
            return Ok(Arc::clone(binding));
        }
        let names: Vec<&String> = schema.fields().iter().map(|field| field.name()).collect();
        let ids = self.shared.catalogue().admit_all(&names, &self.part.1)?;
        let catalogue = self.shared.catalogue();
        let all =
            ids.into_iter().enumerate().map(|(at, id)| (at, id, catalogue.columns()[id].clone()));
        let columns: Vec<_> = all
            .filter(|(_, id, c)| c.role != Role::Excluded || self.shared.consults(*id))
            .collect();
        let stored = columns.iter().filter(|(.., column)| column.role != Role::Excluded);
        let stored = Arc::new(Schema::new(
            stored.filter_map(|(.., column)| column.field()).collect::<Vec<_>>(),
        ));
        let binding = Binding {
            schema,
            columns,
            key: catalogue.key(),
            known_columns: catalogue.columns().len(),
            stored,
        };
        Ok(Arc::clone(self.binding.insert(Arc::new(binding))))
    }
}

impl Sieve for Intake<'_> {
    fn seed(&self) -> u64 {
        self.shared.print_seed
    }

    fn uncompared(&self, column: &str) -> Option<Reading> {
        let catalogue = self.shared.catalogue();
        let id = catalogue.find(column).filter(|&id| !self.shared.consults(id))?;
        let column = &catalogue.columns()[id];
        match column.role {
            Role::Ignored => Some(column.reading.clone()),
            Role::Excluded => Some(rowprint_values::Type::String.into()),
            _ => None,
        }
    }

    fn sift(&mut self, records: &[Record]) -> Result<&[u32]> {
        let Self { shared, finder, part: (origin, _), misses, waiting, .. } = self;
        let runtime = shared.request.runtime;
        runtime.progress.check()?;
        if shared.has_failed.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        let bytes = records.iter().map(|record| u64::from(record.size)).sum();
        self.bytes += bytes;
        runtime.progress.advance(records.len() as u64, bytes);

        misses.clear();
        let (mut homes, has_index) = (Vec::new(), shared.request.index.segments() > 0);
        // `max:COL` has to see the value in every rival, which a record passed over does not show.
        if runtime.shortcut && shared.rank.is_none() && has_index {
            finder.sift(records, *origin, |at, home| {
                misses.push(at as u32);
                homes.push(home.map(|segment| segment as u32));
            })?;
        } else {
            misses.extend(0..records.len() as u32);
        }
        // Many new rows in a row make segments of their own; a few join their neighbours'.
        let first_home =
            homes.iter().flatten().next().filter(|_| misses.len() * 4 <= records.len() * 3);
        if let Some(&first_home) = first_home {
            waiting.homes.resize(waiting.positions.len(), u32::MAX);
            waiting.homes.extend(homes.iter().map(|home| home.unwrap_or(first_home)));
        }
        let missed = || misses.iter().map(|&at| &records[at as usize]);
        missed().for_each(|record| waiting.positions.push(*origin + record.line));
        waiting.prints.extend(
            missed().map(|record| if runtime.shortcut { record.print } else { Print::NONE }),
        );
        if has_index {
            waiting.sizes.extend(missed().map(|record| record.size));
        }
        Ok(misses)
    }

    fn take(&mut self, parsed: Parsed<'_>) -> Result<()> {
        let Waiting { positions, mut prints, sizes, homes } = std::mem::take(&mut self.waiting);
        let rows = positions.len();
        assert_eq!(parsed.batch.num_rows(), rows, "the reader of {} lost count", self.part.1);
        if rows == 0 {
            return Ok(());
        }
        let binding = self.bind(parsed.batch.schema())?;
        let Shared { request, deleted_when, rank, faults, held, parked, .. } = self.shared;
        let mut flaws = parsed.flaws;
        let typed = Typed::new(&binding, &parsed.batch, request, &mut flaws)?;
        let keys = typed.cells(&binding.key);

        let mut intents = vec![Intent::Present; rows];
        if let Some(test) = deleted_when {
            let flagged = test.matches(rows, |id| Ok(typed.values(id)))?;
            flagged.values().set_indices().for_each(|row| intents[row] = Intent::Delete);
        }
        parsed.blanks.iter().for_each(|&row| intents[row] = Intent::Blank);
        let keyless = (0..rows).filter(|&row| keys.get(row).is_empty());
        flaws.extend(keyless.map(|row| Flaw {
            row,
            cause: Cause::NullKey,
            problem: "the key is empty".into(),
            key_is_sound: false,
        }));
        let withheld = request
            .is_suppressed
            .map_or_else(Vec::new, |test| self.suppress(test, &keys, &mut intents, &mut flaws));
        let is_hopeless = {
            let mut faults = lock(faults);
            for flaw in worst_of_each_row(flaws, &intents) {
                let row = flaw.row;
                intents[row] = if flaw.key_is_sound { Intent::Spare } else { Intent::Unreadable };
                faults.add(positions.get(row), flaw, || match withheld.binary_search(&row) {
                    Ok(_) => String::new(),
                    Err(_) => (parsed.original)(row),
                });
            }
            faults.is_hopeless()
        };
        if is_hopeless {
            return Ok(());
        }

        let is_present = |row: usize| intents[row] == Intent::Present;
        (0..rows).filter(|&row| !is_present(row)).for_each(|row| prints[row] = Print::NONE);
        let fate = |row| if is_present(row) { Fate::Inserted } else { Fate::Dropped };
        let is_all_present =
            intents.iter().fold(true, |all, &intent| all & (intent == Intent::Present));
        let payload = match request.keep {
            Keep::Nothing => Payload::Dropped,
            Keep::Early(store, _) if is_all_present => Payload::Early(store(typed.stored()?)?),
            _ => Payload::hold(typed.stored()?, held)?,
        };
        let hashes: Vec<u64> = keys.iter().map(|key| hash64(request.catalogue.seed, key)).collect();
        let slots = typed.slots(keys, &hashes, prints, typed.digests(&parsed.batch)?);
        // A segment of many small layers would be slow to read.
        let is_large = rows * 64 >= request.runtime.segment_rows;
        self.blocks.push(Block {
            slots: match request.keep {
                Keep::Early(_, pack) if is_large && is_all_present => Parked::write(&slots, pack)?,
                _ => Parked::new(slots, parked)?,
            },
            hashes,
            fates: (0..rows).map(|row| AtomicU8::new(fate(row) as u8)).collect(),
            is_all_inserted: is_all_present.into(),
            ranks: rank.map(|id| typed.values(id)),
            positions,
            sizes,
            homes,
            intents,
            payload,
        });
        Ok(())
    }
}

/// One flaw for each row that has any and is not blank. Its key is sound only if all agree.
fn worst_of_each_row(flaws: Vec<Flaw>, intents: &[Intent]) -> Vec<Flaw> {
    let mut worst: BTreeMap<usize, Flaw> = BTreeMap::new();
    for flaw in flaws.into_iter().filter(|flaw| intents[flaw.row] != Intent::Blank) {
        // They come in the order of their causes.
        let is_sound = flaw.key_is_sound;
        worst.entry(flaw.row).or_insert(flaw).key_is_sound &= is_sound;
    }
    worst.into_values().collect()
}

/// A parsed batch with each column as its type.
struct Typed<'a> {
    binding: &'a Binding,
    catalogue: &'a Catalogue,
    holder: Option<&'a dyn Holder>,
    /// By column number.
    values: Vec<Option<ArrayRef>>,
    rows: usize,
}

impl<'a> Typed<'a> {
    fn new(
        binding: &'a Binding,
        batch: &RecordBatch,
        Request { catalogue, holder, .. }: &'a Request<'a>,
        flaws: &mut Vec<Flaw>,
    ) -> Result<Self> {
        let mut values = vec![None; binding.known_columns];
        for (at, id, column) in &binding.columns {
            let (conformed, misfits) = match holder {
                Some(holder) => holder.conform(column, batch.column(*at))?,
                None => conform(batch.column(*at), &column.reading),
            };
            values[*id] = Some(conformed);
            flaws.extend(misfits.into_iter().map(|misfit| Flaw {
                row: misfit.row,
                cause: Cause::Type,
                problem: column.describe(&misfit),
                key_is_sound: column.role != Role::Key,
            }));
        }
        Ok(Self { binding, catalogue, holder: *holder, values, rows: batch.num_rows() })
    }

    /// The values of a column that the settings name, which the batch may lack.
    fn values(&self, id: ColumnId) -> ArrayRef {
        let nulls = || new_null_array(&self.catalogue.columns()[id].kind().arrow(), self.rows);
        self.values[id].clone().unwrap_or_else(nulls)
    }

    fn text(&self, id: ColumnId) -> Option<StringArray> {
        self.values[id].as_ref().map(canonical)
    }

    fn cells(&self, columns: &[ColumnId]) -> Cells {
        Cells::join(&columns.iter().map(|&id| self.text(id)).collect::<Vec<_>>(), self.rows)
    }

    fn hashes(&self, role: Role) -> Vec<u64> {
        let mut hashes = vec![0; self.rows];
        for (_, id, _) in self.binding.columns.iter().filter(|(.., column)| column.role == role) {
            self.text(*id).inspect(|text| add_column(self.catalogue.seed, *id, text, &mut hashes));
        }
        hashes
    }

    fn digests(&self, parsed: &RecordBatch) -> Result<[Vec<u64>; 2]> {
        if let Some(holder) = self.holder {
            let columns = self.binding.columns.iter();
            let columns = columns.filter_map(|(_, id, c)| Some((c, self.values[*id].as_ref()?)));
            return holder.digests(parsed, &columns.collect::<Vec<_>>());
        }
        let type1 = if self.catalogue.has_type1() { self.hashes(Role::Type1) } else { Vec::new() };
        Ok([self.hashes(Role::Type2), type1])
    }

    fn slots(
        &self,
        keys: Cells,
        hashes: &[u64],
        prints: Vec<Print>,
        [type2, type1]: [Vec<u64>; 2],
    ) -> Slots {
        let carried = self.catalogue.carried();
        Slots {
            prints,
            tags: hashes.iter().map(|&hash| hash as u32).collect(),
            type2,
            type1,
            keys,
            carried: if carried.is_empty() { Cells::default() } else { self.cells(carried) },
        }
    }

    /// The batch as physical columns.
    fn stored(&self) -> Result<RecordBatch> {
        let stored =
            self.binding.columns.iter().filter(|(.., column)| column.role != Role::Excluded);
        let columns = stored.filter_map(|(_, id, _)| self.values[*id].clone()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(self.binding.stored.clone(), columns, &options)?)
    }
}

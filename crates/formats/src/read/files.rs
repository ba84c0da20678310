//! A snapshot in files.

use std::path::Path;

use rowprint_core::Result;
use rowprint_core::settings::Layout;
use rowprint_core::source::{Hints, Part, Source};
use rowprint_values::Type;

use super::{Delimited, Input};

/// Reaches `s3://` locations.
pub trait Remote: Sync {
    /// The location itself if it is a file, else those of all files below it.
    fn list(&self, location: &str) -> Result<Vec<String>>;

    /// The bytes of a file.
    fn open(&self, location: &str) -> Result<Input>;
}

/// One snapshot, in any number of files.
pub struct Files<'a> {
    locations: Vec<String>,
    layout: Layout,
    remote: &'a dyn Remote,
}

impl<'a> Files<'a> {
    /// Finds the parts that `locations` stand for.
    pub fn new(locations: &[String], layout: &Layout, remote: &'a dyn Remote) -> Result<Self> {
        Ok(Self { locations: locations.to_vec(), layout: layout.clone(), remote })
    }
}

impl Source for Files<'_> {
    fn parts(&self) -> Vec<String> {
        self.locations.clone()
    }

    fn open(&self, part: usize, hints: &Hints) -> Result<Box<dyn Part + '_>> {
        let input = match self.locations[part].as_str() {
            "-" => Input::stream("standard input".into(), std::io::stdin()),
            location if location.starts_with("s3://") => self.remote.open(location)?,
            path => Input::open(Path::new(path))?,
        };
        Ok(Box::new(Delimited::open(input, &self.layout, hints)?))
    }

    fn types(&self) -> Result<Vec<(String, Type)>> {
        Ok(Vec::new())
    }

    fn size(&self) -> Option<u64> {
        self.locations.iter().map(|path| Some(std::fs::metadata(path).ok()?.len())).sum()
    }

    fn can_reopen(&self) -> bool {
        self.locations.iter().all(|path| Path::new(path).is_file())
    }
}

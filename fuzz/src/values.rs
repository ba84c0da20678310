//! Declared types, and text read as them. What is shown of a value must read back as that value.

use arrow::array::Array;
use rowprint_values::{Declared, Proposal, canonical, conform, display, likely_type};

use crate::column;

/// The input is a type, and then a value on each line.
pub fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let mut lines = input.split('\n');
    let (declared, texts) = (lines.next().unwrap_or_default(), column(lines.map(Some)));
    if let Proposal::Typed(proposed) = likely_type(&display(&texts)).proposal() {
        assert_eq!(conform(&texts, &proposed.clone().into()).1, [], "as {proposed}");
    }
    let Ok(declared) = declared.parse::<Declared>() else { return };
    assert_eq!(declared.to_string().parse().as_ref(), Ok(&declared));

    let (values, misfits) = conform(&texts, &declared.clone().into());
    assert!(misfits.iter().all(|misfit| values.is_null(misfit.row)));
    for spelled in [display(&values), canonical(&values)] {
        let (again, _) = conform(&column(&spelled), &declared.kind.into());
        let (again, values) = (canonical(&again), canonical(&values));
        // No text stands for no bytes.
        let is_same = |(again, value)| again == value || value == Some("");
        assert!(again.iter().zip(&values).all(is_same), "{again:?} were {values:?}");
    }
}

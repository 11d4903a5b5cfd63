use cellverdict_core::Result;
use cellverdict_core::features::{Frozen, Profiles, Selection, Spec};
use extendr_api::prelude::*;
use ndarray::{Array2, ShapeBuilder};

use crate::bridge::{respond, run};
use crate::convert::{
    blank_matrix, cells_of, integers, matrix, options, r_codes, r_matrix, shape, unexpected,
};

/// `layout` is samples x cell types: each profile's column of `counts`, or -1 if it is missing.
pub fn profiles<'a>(counts: &'a Robj, layout: &Robj) -> Result<Profiles<'a>> {
    let columns = integers(layout)?
        .iter()
        .map(|&column| usize::try_from(column).ok());
    let columns =
        Array2::from_shape_vec(shape(layout)?.f(), columns.collect()).map_err(unexpected)?;
    Ok(Profiles::new(matrix(counts)?, columns))
}

/// The plain list from which `options::<Frozen>` reads it back.
pub fn r_frozen(frozen: &Frozen) -> Robj {
    let types = frozen.types.iter().map(|features| {
        let sizing = &features.sizing;
        list!(
            cell_type = features.cell_type as i32,
            sizing = list!(
                kept = r_codes(&sizing.kept),
                typical_profile = &sizing.typical_profile,
                typical_total = sizing.typical_total,
                typical_quartile = sizing.typical_quartile,
                median_ratio = list!(
                    inverse_reference = &sizing.median_ratio.inverse_reference,
                    positive_counts = sizing.median_ratio.positive_counts
                )
            ),
            genes = r_codes(&features.genes),
            center = &features.center,
            scale = &features.scale,
            trend = features
                .trend
                .as_deref()
                .map_or_else(|| ().into(), Robj::from)
        )
    });
    let normalization = format!("{:?}", frozen.normalization).to_lowercase();
    list!(
        normalization = normalization,
        types = List::from_values(types)
    )
    .into()
}

#[extendr]
fn rs_learn_features(counts: Robj, layout: Robj, spec: Robj, control: List) -> Robj {
    respond(|| {
        let (profiles, spec): (_, Spec) = (profiles(&counts, &layout)?, options(&spec)?);
        let frozen = run(&control, |task| {
            let selection = Selection::new(&profiles, &profiles.samples(), &spec, task)?;
            Ok(Frozen::learn(&selection, spec.normalization[0], 0).0)
        })?;
        Ok(r_frozen(&frozen))
    })
}

// Missing profiles and unmeasured genes are NaN in `values`, and the former in `sizes` too.
#[extendr]
fn rs_apply_features(counts: Robj, layout: Robj, frozen: Robj, control: List) -> Robj {
    respond(|| {
        let (profiles, frozen): (_, Frozen) = (profiles(&counts, &layout)?, options(&frozen)?);
        let samples = profiles.samples();
        let mut values = blank_matrix(samples.len(), frozen.widths().iter().sum());
        let cells = cells_of(&mut values);
        let sizes = run(&control, |_| {
            Ok(frozen.transform(&profiles, &samples, cells))
        })?;
        Ok(list!(values = values, sizes = r_matrix(sizes.view())))
    })
}

extendr_module! {
    mod features;
    fn rs_learn_features;
    fn rs_apply_features;
}

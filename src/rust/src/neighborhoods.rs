use cellverdict_core::Result;
use cellverdict_core::counts::design::Design;
use cellverdict_core::neighborhoods::{
    Columns, CountModel, Graph, RandomWalk, abundance, fit_counts, fuzzy_graph, nearest_neighbors,
    neighbor_medians,
};
use extendr_api::prelude::*;
use ndarray::{ArrayView2, ShapeBuilder};

use crate::bridge::{respond, run};
use crate::convert::{
    blank_matrix, cells_of, codes, doubles, field, integers, matrix, options, r_matrix, shape,
    to_r, unexpected,
};

fn optional_matrix(value: &Robj) -> Result<Option<ArrayView2<'_, f64>>> {
    (!value.is_null()).then(|| matrix(value)).transpose()
}

fn positions(index: &Robj) -> Result<ArrayView2<'_, i32>> {
    ArrayView2::from_shape(shape(index)?.f(), integers(index)?).map_err(unexpected)
}

// A column of positions, from 0, for each query.
#[extendr]
fn rs_neighbors(reference: Robj, queries: Robj, k: usize, control: List) -> Robj {
    respond(|| {
        let (reference, queries) = (matrix(&reference)?, optional_matrix(&queries)?);
        let index = run(&control, |task| {
            nearest_neighbors(reference, queries, k, task)
        })?
        .index;
        Ok(RMatrix::new_matrix(k, index.nrows(), |rank, query| {
            index[[query, rank]] as i32
        }))
    })
}

#[extendr]
fn rs_fuzzy_graph(points: Robj, k: usize, control: List) -> Robj {
    respond(|| {
        let points = matrix(&points)?;
        let graph = run(&control, |task| {
            fuzzy_graph(nearest_neighbors(points, None, k, task)?, task)
        })?;
        Ok(list!(
            pointers = graph.pointers,
            neighbors = graph.indices,
            weights = graph.values
        ))
    })
}

#[extendr]
fn rs_neighbor_medians(points: Robj, index: Robj, control: List) -> Robj {
    respond(|| {
        let (points, index) = (matrix(&points)?, positions(&index)?);
        Ok(r_matrix(
            run(&control, |task| neighbor_medians(points, index, task))?.view(),
        ))
    })
}

// `counts` is samples x neighbourhoods.
#[extendr]
fn rs_fit_counts(
    counts: Robj,
    design: List,
    dispersions: &[f64],
    adjusted: bool,
    control: List,
) -> Robj {
    respond(|| {
        let (columns, log_sizes) = (field(&design, "columns")?, field(&design, "log_sizes")?);
        let (counts, columns, log_sizes) =
            (matrix(&counts)?, matrix(&columns)?, doubles(&log_sizes)?);
        let (samples, neighborhoods) = counts.dim();
        let strata = codes(integers(&field(&design, "strata")?)?, samples)?;
        if [strata.len(), log_sizes.len(), columns.nrows()] != [samples; 3]
            || dispersions.len() != neighborhoods
        {
            return Err(unexpected("a design does not fit its counts"));
        }
        let model = CountModel {
            design: &Design::new(&strata, columns),
            log_sizes,
            adjusted,
        };
        let fits = run(&control, |task| {
            fit_counts(counts, dispersions, &model, task)
        })?;
        Ok(to_r(&fits))
    })
}

#[extendr]
fn rs_abundance(graph: List, samples: &[i32], walk: Robj, control: List) -> Robj {
    respond(|| {
        let walk: RandomWalk = options(&walk)?;
        let samples = codes(samples, walk.n_samples)?;
        let parts = [
            field(&graph, "pointers")?,
            field(&graph, "neighbors")?,
            field(&graph, "weights")?,
        ];
        let graph = Graph {
            n_rows: samples.len(),
            pointers: integers(&parts[0])?,
            indices: integers(&parts[1])?,
            values: parts[2].as_real_slice(),
        };
        let mut values = blank_matrix(walk.n_samples, samples.len());
        let cells = cells_of(&mut values);
        let steps = run(&control, |task| {
            abundance(&graph, &samples, &walk, cells, task)
        })?;
        Ok(list!(values = values, steps = steps as i32))
    })
}

#[extendr]
fn rs_principal_axes(x: Robj, k: i32, standardize: bool, covariates: Robj, control: List) -> Robj {
    respond(|| {
        let (x, covariates) = (matrix(&x)?, optional_matrix(&covariates)?);
        let columns = Columns::new(&x, standardize, covariates.as_ref());
        Ok(r_matrix(
            run(&control, |task| columns.axes(k as usize, task))?.view(),
        ))
    })
}

#[extendr]
fn rs_project_columns(
    x: Robj,
    directions: Robj,
    standardize: bool,
    covariates: Robj,
    control: List,
) -> Robj {
    respond(|| {
        let (x, covariates) = (matrix(&x)?, optional_matrix(&covariates)?);
        let (columns, directions) = (
            Columns::new(&x, standardize, covariates.as_ref()),
            matrix(&directions)?,
        );
        Ok(r_matrix(
            run(&control, |task| columns.project(directions, task))?.view(),
        ))
    })
}

#[extendr]
fn rs_exceedances(x: Robj, covariates: Robj, null: Robj, largest: f64, control: List) -> Robj {
    respond(|| {
        let (x, covariates) = (matrix(&x)?, optional_matrix(&covariates)?);
        let (columns, null) = (Columns::new(&x, true, covariates.as_ref()), matrix(&null)?);
        let counted = run(&control, |task| columns.exceedances(null, largest, task))?;
        Ok(to_r(&counted))
    })
}

extendr_module! {
    mod neighborhoods;
    fn rs_neighbors;
    fn rs_fuzzy_graph;
    fn rs_neighbor_medians;
    fn rs_fit_counts;
    fn rs_abundance;
    fn rs_principal_axes;
    fn rs_project_columns;
    fn rs_exceedances;
}

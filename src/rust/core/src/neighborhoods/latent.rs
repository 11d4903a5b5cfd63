//! Latent features of the abundances. Each fold learns them from its training cells alone, and
//! passes them on to its held-out cells through their neighbours.

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder};
use rayon::prelude::*;
use serde::Deserialize;

use super::abundance::{Graph, RandomWalk, abundance};
use super::nmf::{choose_rank, nmf};
use super::pca::Columns;
use super::search::nearest_neighbors;
use crate::order::ascending;
use crate::{Result, Task, map_jobs};

/// The cells on which the rank of an NMF is chosen.
const RANK_CELLS: usize = 1000;

#[derive(Deserialize)]
pub struct Fold {
    training: Vec<usize>,
    held_out: Vec<usize>,
    n_latent: Option<usize>,
    seed: u64,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Method {
    Pca,
    Nmf,
}

#[derive(Deserialize)]
pub struct Settings {
    latent: Method,
    neighbors: usize,
    steps: Option<usize>,
}

/// Training cells x features, for each fold.
pub fn learn_latent(
    embedding: ArrayView2<f64>,
    samples: &[i32],
    folds: &[Fold],
    settings: &Settings,
    task: &Task,
) -> Result<Vec<Array2<f64>>> {
    let n_samples = samples.iter().max().map_or(0, |&last| last as usize + 1);
    let cells = folds.iter().map(|fold| fold.training.len()).max();
    let bytes = size_of::<f64>() * cells.unwrap_or(0) * (2 * n_samples + 4 * settings.neighbors);
    task.plan(folds.len());
    map_jobs(folds, bytes, |fold| {
        let features = fold.learn(embedding, samples, settings, task)?;
        task.step().map(|()| features)
    })
}

/// Held-out cells x features, for each fold: the means over their nearest training cells.
pub fn extend_latent(
    embedding: ArrayView2<f64>,
    folds: &[(Fold, ArrayView2<f64>)],
    settings: &Settings,
    task: &Task,
) -> Result<Vec<Array2<f64>>> {
    let bytes = size_of::<f64>() * embedding.nrows() * 3 * settings.neighbors;
    task.plan(folds.len());
    map_jobs(folds, bytes, |(fold, features)| {
        let [training, held_out] = [&fold.training, &fold.held_out].map(|x| rows(embedding, x));
        let k = settings.neighbors.min(training.nrows());
        let index = nearest_neighbors(training.view(), Some(held_out.view()), k, task)?.index;
        let features = features.as_standard_layout();
        let mut means = Array2::zeros((index.nrows(), features.ncols()));
        let cells = means.outer_iter_mut().into_par_iter();
        cells.zip(index.outer_iter()).for_each(|(mut mean, near)| {
            near.for_each(|&cell| mean += &features.row(cell as usize));
            mean /= k as f64;
        });
        task.step().map(|()| means)
    })
}

fn rows(x: ArrayView2<f64>, rows: &[usize]) -> Array2<f64> {
    Array2::from_shape_fn((rows.len(), x.ncols()).f(), |(i, j)| x[[rows[i], j]])
}

impl Fold {
    /// On the graph in which each cell points to itself and its neighbours, with weight 1.
    fn abundance(
        &self,
        embedding: ArrayView2<f64>,
        samples: &[i32],
        settings: &Settings,
        task: &Task,
    ) -> Result<Array2<f64>> {
        let (cells, points) = (self.training.len(), rows(embedding, &self.training));
        let k = settings.neighbors.min(cells);
        let index = nearest_neighbors(points.view(), None, k, task)?.index;
        let pointers: Vec<i32> = (0..=cells).map(|cell| (cell * k) as i32).collect();
        let indices: Vec<i32> = index.into_iter().map(|cell| cell as i32).collect();
        let graph = Graph {
            n_rows: cells,
            pointers: &pointers,
            indices: &indices,
            values: None,
        };
        let samples = self.training.iter().map(|&cell| samples[cell] as usize);
        let present = ascending(samples.clone());
        let codes: Vec<usize> = samples.flat_map(|x| present.binary_search(&x)).collect();
        let walk = RandomWalk {
            n_samples: present.len(),
            self_weight: 1.0,
            steps: settings.steps,
        };
        let mut values = Array2::zeros((present.len(), cells).f());
        abundance(&graph, &codes, &walk, values.view_mut(), task)?;
        Ok(values)
    }

    fn learn(
        &self,
        embedding: ArrayView2<f64>,
        samples: &[i32],
        settings: &Settings,
        task: &Task,
    ) -> Result<Array2<f64>> {
        let values = self.abundance(embedding, samples, settings, task)?;
        let (values, (n_samples, cells)) = (values.view(), values.dim());
        match settings.latent {
            Method::Pca => {
                let columns = Columns::new(&values, true, None);
                let axes = columns.axes(self.n_latent.unwrap_or(10).min(n_samples - 1), task)?;
                columns.project(axes.view(), task)
            }
            Method::Nmf => {
                let rank = self.n_latent.map(Ok).unwrap_or_else(|| {
                    let few = cells.min(RANK_CELLS);
                    let some: Vec<usize> = (0..few).map(|turn| turn * cells / few).collect();
                    let some = values.t().select(Axis(0), &some);
                    let some = some.as_standard_layout();
                    choose_rank(some.t(), 2..=n_samples.min(12), self.seed, task)
                })?;
                // Abundances are near 1 / cells, so this brings the factors near 1.
                Ok(nmf(values, rank.min(n_samples), self.seed, task)? * cells as f64)
            }
        }
    }
}

//! Exact path-dependent TreeSHAP, for many rows abreast.
//!
//! On the way to a leaf of value `v`, let `z_j` be the share of the cover that passes the splits
//! on feature `j`, `o_j` be 1 if the row passes them and else 0, and `f_j = z_j (1 - t) + o_j t`.
//! The leaf gives feature `i` the value `v (o_i - z_i) ∫ prod_{j != i} f_j dt` over 0 to 1.
//! That is a polynomial, so Gauss quadrature is exact. One traversal of the tree multiplies the
//! `f_j` on the way down and sums the leaves on the way up. Where a feature recurs on a path, each
//! edge adds the change that it makes to `(o_i - z_i) / f_i`.

use ndarray::{ArrayView2, ArrayViewMut3, Axis};
use rayon::prelude::*;

use super::{Forest, Tree};
use crate::aligned::Aligned;
use crate::order::ascending;
use crate::{Result, Task};

const LANES: usize = 32;
type Lanes = Aligned<[f64; LANES]>;

/// Like `array::from_fn`, but sure to be compiled in place, for the caller's instruction set.
macro_rules! lanes {
    (|$lane:ident| $value:expr) => {{
        let mut values = [0.0; LANES];
        for $lane in 0..LANES {
            values[$lane] = $value;
        }
        Aligned(values)
    }};
}

impl Forest {
    /// The mean prediction for each class, over the draws that grew the trees.
    pub fn base(&self) -> Vec<f64> {
        let total = |class| {
            self.trees
                .iter()
                .map(|tree| tree.shares[class])
                .sum::<f64>()
        };
        let classes = 0..self.n_classes;
        classes
            .map(|class| total(class) / self.trees.len() as f64)
            .collect()
    }

    /// The groups that the forest splits on, ascending. All others have the SHAP value zero.
    pub fn split_groups(&self, groups: &[usize]) -> Vec<usize> {
        let splits = self.trees.iter().flat_map(Tree::splits);
        ascending(splits.map(|(_, node)| groups[node.feature as usize]))
    }

    /// Fills `values`, rows x `wanted` groups x classes, with the sums of the features' values.
    /// `groups` has the group of each feature. With `base()`, a row's values for all groups add up
    /// to its prediction.
    pub fn shap(
        &self,
        x: ArrayView2<f64>,
        groups: &[usize],
        wanted: &[usize],
        mut values: ArrayViewMut3<f64>,
        task: &Task,
    ) -> Result<()> {
        self.check_width(x)?;
        let used = self.split_groups(groups);
        // Probabilities add up to 1, so the last class follows from the others.
        let (free, width) = ((self.n_classes - 1).max(1), used.len());
        let mut blocks: Vec<Vec<Lanes>> = (0..x.nrows().div_ceil(LANES))
            .into_par_iter()
            .map(|_| vec![Aligned([0.0; LANES]); free * width])
            .collect();
        for tree in &self.trees {
            let traversal = Traversal::new(tree, |feature| {
                used.partition_point(|&group| group < groups[feature])
            });
            blocks.par_iter_mut().enumerate().try_for_each_init(
                || (Levels::new(&traversal), Vec::new()),
                |(levels, columns), (block, phi)| {
                    let row = |lane: usize| (block * LANES + lane).min(x.nrows() - 1);
                    let lanes = |&feature| lanes!(|lane| x[[row(lane), feature]]);
                    columns.clear();
                    columns.extend(traversal.features.iter().map(lanes));
                    for class in 0..free {
                        explain(
                            &traversal,
                            class,
                            columns,
                            &mut phi[class * width..],
                            levels,
                        );
                    }
                    task.check()
                },
            )?;
        }
        let columns = values.axis_iter_mut(Axis(1)).into_par_iter();
        columns.zip(wanted).for_each(|(mut column, group)| {
            column.fill(0.0);
            let Ok(at) = used.binary_search(group) else {
                return;
            };
            for class in 0..free {
                for row in 0..x.nrows() {
                    let total = blocks[row / LANES][class * width + at][row % LANES];
                    column[[row, class]] = total / self.trees.len() as f64;
                    if !self.is_regression() {
                        column[[row, free]] -= column[[row, class]];
                    }
                }
            }
        });
        Ok(())
    }
}

/// The link from a split to one child.
struct Edge {
    child: usize,
    /// The child's depth, and that of the last edge above it on the same feature, or 0.
    level: usize,
    earlier: usize,
    /// The feature's position among those of the tree, and that of the sum which it adds to.
    column: usize,
    total: usize,
    threshold: f64,
    is_right: bool,
    /// `z` before this edge, and the share of the cover that the edge keeps.
    before: f64,
    kept: f64,
}

/// What an edge does at one quadrature point to a row that passes it, or first fails there.
struct Terms {
    pass_factor: f64,
    fail_factor: f64,
    pass_gain: f64,
    fail_gain: f64,
}

/// A tree's edges in depth-first order, with all that does not depend on the rows.
struct Traversal<'a> {
    tree: &'a Tree,
    features: Vec<usize>,
    edges: Vec<Edge>,
    terms: Vec<Terms>,
    points: usize,
}

impl<'a> Traversal<'a> {
    fn new(tree: &'a Tree, total_of: impl Fn(usize) -> usize) -> Self {
        let features = ascending(tree.splits().map(|(_, node)| node.feature as usize));
        let mut edges: Vec<Edge> = Vec::with_capacity(tree.nodes.len());
        let (mut path, mut degree): (Vec<usize>, usize) = (Vec::new(), 0);
        let mut pending = Vec::new();
        if !tree.is_leaf(0) {
            pending.extend([(0, true, 1, 0), (0, false, 1, 0)]);
        }
        while let Some((parent, is_right, level, distinct)) = pending.pop() {
            let node = tree.nodes[parent];
            let child = node.left as usize + usize::from(is_right);
            let column = features.partition_point(|&feature| feature < node.feature as usize);
            path.truncate(level - 1);
            let earlier = path
                .iter()
                .map(|&at| &edges[at])
                .rfind(|edge| edge.column == column);
            let distinct = distinct + usize::from(earlier.is_none());
            degree = degree.max(distinct);
            let edge = Edge {
                child,
                level,
                earlier: earlier.map_or(0, |edge| edge.level),
                column,
                total: total_of(node.feature as usize),
                threshold: node.threshold,
                is_right,
                before: earlier.map_or(1.0, |edge| edge.before * edge.kept),
                kept: tree.cover[child] / tree.cover[parent],
            };
            path.push(edges.len());
            edges.push(edge);
            if !tree.is_leaf(child) {
                pending.extend([true, false].map(|side| (child, side, level + 1, distinct)));
            }
        }
        let rule = gauss_legendre(degree.div_ceil(2));
        let pairs = edges
            .iter()
            .flat_map(|edge| rule.iter().map(move |point| (edge, point)));
        let terms = pairs.map(|(edge, &(t, weight))| {
            let z = edge.before * edge.kept;
            let (was, passed) = (edge.before * (1.0 - t) + t, z * (1.0 - t) + t);
            let gained = (1.0 - edge.before) / was;
            Terms {
                pass_factor: passed / was,
                fail_factor: z * (1.0 - t) / was,
                pass_gain: weight * ((1.0 - z) / passed - gained),
                fail_gain: weight * (-1.0 / (1.0 - t) - gained),
            }
        });
        Self {
            tree,
            features,
            terms: terms.collect(),
            edges,
            points: rule.len(),
        }
    }
}

/// The state of the rows at each depth of the current path.
struct Levels {
    /// `o` of the edge's feature, and whether this edge is the one that made it 0.
    passes: Vec<Lanes>,
    fails: Vec<Lanes>,
    /// At each quadrature point, the product of the `f_j`, and its sum over the leaves so far.
    products: Vec<Lanes>,
    sums: Vec<Lanes>,
    path: Vec<usize>,
}

impl Levels {
    fn new(traversal: &Traversal) -> Self {
        let levels = 1 + traversal
            .edges
            .iter()
            .map(|edge| edge.level)
            .max()
            .unwrap_or(0);
        Self {
            passes: vec![Aligned([1.0; LANES]); levels],
            fails: vec![Aligned([0.0; LANES]); levels],
            products: vec![Aligned([1.0; LANES]); levels * traversal.points],
            sums: vec![Aligned([0.0; LANES]); levels * traversal.points],
            path: Vec::with_capacity(levels),
        }
    }
}

#[apply(simd!)]
fn explain(
    traversal: &Traversal,
    class: usize,
    x: &[Lanes],
    phi: &mut [Lanes],
    levels: &mut Levels,
) {
    for (at, edge) in traversal.edges.iter().enumerate() {
        descend(traversal, at, class, x, levels);
        levels.path.push(at);
        let next = traversal.edges.get(at + 1).map_or(1, |edge| edge.level);
        for _ in next..=edge.level {
            let done = levels.path.pop().expect("the path is as long as the level");
            ascend(traversal, done, phi, levels);
        }
    }
}

#[inline(always)]
fn descend(traversal: &Traversal, at: usize, class: usize, x: &[Lanes], levels: &mut Levels) {
    let (edge, points) = (&traversal.edges[at], traversal.points);
    let (threshold, kept) = (edge.threshold, edge.kept);
    let (if_above, otherwise) = if edge.is_right {
        (1.0, 0.0)
    } else {
        (0.0, 1.0)
    };
    let (passed, values) = (&levels.passes[edge.earlier], &x[edge.column]);
    let passes = lanes!(|l| passed[l]
        * if values[l] > threshold {
            if_above
        } else {
            otherwise
        });
    let fails = lanes!(|l| passed[l] - passes[l]);
    (levels.passes[edge.level], levels.fails[edge.level]) = (passes, fails);
    let (above, here) = levels.products.split_at_mut(edge.level * points);
    let above = &above[(edge.level - 1) * points..];
    let (value, products) = match traversal.tree.is_leaf(edge.child) {
        true => (
            traversal.tree.shares_at(edge.child)[class],
            &mut levels.sums[edge.level * points..],
        ),
        false => (1.0, here),
    };
    for (point, terms) in traversal.terms[at * points..][..points].iter().enumerate() {
        let (above, neither) = (&above[point], value * kept);
        let (pass, fail) = (
            value * terms.pass_factor - neither,
            value * terms.fail_factor - neither,
        );
        products[point] = lanes!(|l| above[l] * (neither + passes[l] * pass + fails[l] * fail));
    }
}

#[inline(always)]
fn ascend(traversal: &Traversal, at: usize, phi: &mut [Lanes], levels: &mut Levels) {
    let (edge, points) = (&traversal.edges[at], traversal.points);
    let (above, here) = levels.sums.split_at_mut(edge.level * points);
    let above = &mut above[(edge.level - 1) * points..];
    // The left child is first, and replaces what an earlier subtree left at its parent's level.
    let carried = f64::from(u8::from(edge.is_right));
    let (passes, fails) = (&levels.passes[edge.level], &levels.fails[edge.level]);
    for (point, terms) in traversal.terms[at * points..][..points].iter().enumerate() {
        let (sum, parent, phi) = (&here[point], &mut above[point], &mut phi[edge.total]);
        let (pass, fail) = (terms.pass_gain, terms.fail_gain);
        *phi = lanes!(|l| phi[l] + sum[l] * (passes[l] * pass + fails[l] * fail));
        *parent = lanes!(|l| carried * parent[l] + sum[l]);
    }
}

/// The points and weights of Gauss-Legendre quadrature on 0 to 1, by Newton's method.
fn gauss_legendre(points: usize) -> Vec<(f64, f64)> {
    let n = points as f64;
    let point = |root: usize| {
        let mut x = libm::cos(std::f64::consts::PI * (root as f64 + 0.75) / (n + 0.5));
        let mut slope = 1.0;
        for _ in 0..8 {
            let (lower, value) = (1..=points).fold((0.0, 1.0), |(lower, value), k| {
                let k = k as f64;
                (value, ((2.0 * k - 1.0) * x * value - (k - 1.0) * lower) / k)
            });
            slope = n * (x * value - lower) / (x * x - 1.0);
            x -= value / slope;
        }
        ((1.0 - x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..points).map(point).collect()
}

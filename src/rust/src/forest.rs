use cellverdict_core::Result;
use cellverdict_core::forest::{Binned, Forest, Node, Options, Training, Tree};
use extendr_api::prelude::*;
use ndarray::{ArrayViewMut3, ShapeBuilder};

use crate::bridge::{respond, run};
use crate::convert::{
    blank_matrix, codes, doubles, field, integers, matrix, options, r_codes, r_matrix, r_positions,
    unexpected,
};

/// A forest as a plain list: the nodes of all trees in a row, with `size` nodes in each tree.
/// `feature` and `left` count from 0, the latter within its tree; a leaf is its own `left`.
pub fn r_forest(forest: &Forest) -> Robj {
    let trees = || forest.trees.iter();
    let nodes = || trees().flat_map(|tree| &tree.nodes);
    list!(
        n_features = forest.n_features as i32,
        n_classes = forest.n_classes as i32,
        size = trees()
            .map(|tree| tree.nodes.len() as i32)
            .collect::<Vec<_>>(),
        feature = nodes().map(|node| node.feature as i32).collect::<Vec<_>>(),
        left = nodes().map(|node| node.left as i32).collect::<Vec<_>>(),
        threshold = nodes().map(|node| node.threshold).collect::<Vec<_>>(),
        cover = trees()
            .flat_map(|tree| tree.cover.iter().copied())
            .collect::<Vec<_>>(),
        shares = trees()
            .flat_map(|tree| tree.shares.iter().copied())
            .collect::<Vec<_>>()
    )
    .into()
}

/// The reverse of `r_forest`.
fn stored_forest(stored: &List) -> Result<Forest> {
    let part = |name| field(stored, name);
    let (n_features, n_classes): (usize, usize) = (
        options(&part("n_features")?)?,
        options(&part("n_classes")?)?,
    );
    let whole = |name| codes(integers(&part(name)?)?, usize::MAX);
    let (sizes, feature, left) = (whole("size")?, whole("feature")?, whole("left")?);
    let reals = [part("threshold")?, part("cover")?, part("shares")?];
    let (threshold, cover, shares) = (
        doubles(&reals[0])?,
        doubles(&reals[1])?,
        doubles(&reals[2])?,
    );
    let total: usize = sizes.iter().sum();
    let lengths = [feature.len(), left.len(), threshold.len(), cover.len()];
    if lengths != [total; 4] || shares.len() != total * n_classes || shares.is_empty() {
        return Err(unexpected("the parts of a forest differ in length"));
    }
    let mut end = 0;
    let tree = |size| {
        let start = end;
        end += size;
        let node = |at: usize| match left[at] == at - start {
            true => Node::leaf(at - start),
            false => Node {
                threshold: threshold[at],
                feature: feature[at] as u32,
                left: left[at] as u32,
            },
        };
        let tree = Tree {
            nodes: (start..end).map(node).collect(),
            cover: cover[start..end].to_vec(),
            shares: shares[start * n_classes..end * n_classes].to_vec(),
            n_classes,
        };
        tree.check(n_features).map(|()| tree)
    };
    Ok(Forest {
        trees: sizes.into_iter().map(tree).collect::<Result<_>>()?,
        n_features,
        n_classes,
    })
}

#[extendr]
fn rs_forest_fit(x: Robj, classes: Robj, weights: &[f64], settings: List, control: List) -> Robj {
    respond(|| {
        let x = matrix(&x)?;
        let n_classes = options(&field(&settings, "n_classes")?)?;
        let permute: bool = options(&field(&settings, "permute")?)?;
        let growth: Options = options(&field(&settings, "growth")?)?;
        let classes = codes(integers(&classes)?, n_classes)?;
        let (forest, out_of_bag, importance) = run(&control, |task| {
            let binned = Binned::new(x.view(), task)?;
            let training = Training::new(&binned, &classes, n_classes, Some(weights))?;
            let forest = training.fit(&growth, task)?;
            let out_of_bag = training.out_of_bag(&forest, &growth, task)?;
            let importance = match permute {
                true => training.permutation_importance(&forest, &growth, task)?,
                false => forest.gini_importance(),
            };
            Ok((forest, out_of_bag, importance))
        })?;
        Ok(list!(
            trees = r_forest(&forest),
            out_of_bag = r_matrix(out_of_bag.view()),
            importance = importance
        ))
    })
}

// Only the trees, for each of several settings.
#[extendr]
fn rs_forest_trees(
    x: Robj,
    classes: &[i32],
    weights: &[f64],
    settings: List,
    control: List,
) -> Robj {
    respond(|| {
        let x = matrix(&x)?;
        let n_classes = options(&field(&settings, "n_classes")?)?;
        let growths: Vec<Options> = options(&field(&settings, "growths")?)?;
        let classes = codes(classes, n_classes)?;
        let forests: Vec<Forest> = run(&control, |task| {
            let binned = Binned::new(x, task)?;
            let training = Training::new(&binned, &classes, n_classes, Some(weights))?;
            growths
                .iter()
                .map(|growth| training.fit(growth, task))
                .collect()
        })?;
        Ok(List::from_values(forests.iter().map(r_forest)))
    })
}

#[extendr]
fn rs_forest_predict(forest: List, x: Robj, control: List) -> Robj {
    respond(|| {
        let (forest, x) = (stored_forest(&forest)?, matrix(&x)?);
        Ok(r_matrix(
            run(&control, |task| forest.predict(x, task))?.view(),
        ))
    })
}

// `values` is rows x `groups` x classes, where those are all or only the ones that are split on.
#[extendr]
fn rs_forest_shap(forest: List, x: Robj, groups: &[i32], all_groups: bool, control: List) -> Robj {
    respond(|| {
        let (forest, x) = (stored_forest(&forest)?, matrix(&x)?);
        let groups = codes(groups, forest.n_features)?;
        let wanted = match all_groups {
            true => (0..forest.n_features).collect(),
            false => forest.split_groups(&groups),
        };
        let shape = [x.nrows(), wanted.len(), forest.n_classes];
        let mut values = blank_matrix(shape[0], shape[1] * shape[2]);
        let cells = ArrayViewMut3::from_shape(shape.f(), values.data_mut()).map_err(unexpected)?;
        run(&control, |task| {
            forest.shap(x, &groups, &wanted, cells, task)
        })?;
        let mut values = Robj::from(values);
        let shaped = values.set_attrib(dim_symbol(), r_codes(&shape));
        shaped.map_err(unexpected)?;
        Ok(list!(
            groups = r_positions(&wanted),
            values = values,
            base = forest.base()
        ))
    })
}

extendr_module! {
    mod forest;
    fn rs_forest_fit;
    fn rs_forest_trees;
    fn rs_forest_predict;
    fn rs_forest_shap;
}

use cellverdict_core::Result;
use cellverdict_core::forest::{Binned, FlatForest, Forest, Options, Training};
use extendr_api::prelude::*;
use ndarray::{ArrayViewMut3, ShapeBuilder};

use crate::bridge::{respond, run};
use crate::convert::{
    blank_matrix, codes, field, integers, matrix, options, r_codes, r_matrix, r_positions, to_r,
    unexpected,
};

/// In two steps, so that a damaged forest is reported as the user's and not as the package's.
fn stored_forest(stored: &Robj) -> Result<Forest> {
    options::<FlatForest>(stored)?.try_into()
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
            trees = to_r(&forest),
            out_of_bag = r_matrix(out_of_bag.view()),
            importance = importance
        ))
    })
}

#[extendr]
fn rs_forest_predict(forest: Robj, x: Robj, control: List) -> Robj {
    respond(|| {
        let (forest, x) = (stored_forest(&forest)?, matrix(&x)?);
        Ok(r_matrix(
            run(&control, |task| forest.predict(x, task))?.view(),
        ))
    })
}

// `values` is rows x `groups` x classes, where those are all or only the ones that are split on.
#[extendr]
fn rs_forest_shap(forest: Robj, x: Robj, groups: &[i32], all_groups: bool, control: List) -> Robj {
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
    fn rs_forest_predict;
    fn rs_forest_shap;
}

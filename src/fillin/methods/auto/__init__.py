"""The default method for tables: a stack of models for each column.

`training` fits it in this order, and `model` fills new rows in the same order.

1. `joint_models` fits normals and mixtures to whole rows. These are the base learners.
2. `out_of_fold` has them predict each known cell as if it were a gap: the meta-features.
3. `column` fits the `learners` to those, and `stacking` weighs all the predictions.
4. `matching` weighs donor rows, `calibration` measures the errors, and `estimates` turns both
   into each gap's distribution, fill and interval.

In shapes, n or r counts rows, p columns, q features (numbers and indicators), and m models.
"""

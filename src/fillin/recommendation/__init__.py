"""Rating prediction and top-N recommendation.

A call passes from `Recommender` (arguments) through `FittedRecommender` (ids) to `Engine` (arrays).
The engine's `Ranker` has one scorer: `LinearModel` scores every item, and `NextItemModel` generates
candidates and re-ranks them. Their scores are multiplied by the chance of liking the item.
"""

"""From a model to a forecast table: quantiles, sums over farms, and saving."""

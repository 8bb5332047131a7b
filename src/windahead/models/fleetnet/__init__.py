"""The default model: a small ensemble of networks, each shared by all farms, blended with boosted trees."""

"""The paper's experiments, its baselines, and the ablation."""

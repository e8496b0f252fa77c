"""Run cards: schema, presets and n3fit runcards."""

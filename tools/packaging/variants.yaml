# For another, give rattler-build --variant python=3.12
python: ["3.13"]

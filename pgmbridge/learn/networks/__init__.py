"""Learning the graphs and tables of networks."""

"""Tables from theory folders, as NNPDF lays them out."""

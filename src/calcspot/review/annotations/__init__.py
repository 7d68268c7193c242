"""What readers say: reads, their store, the consensus, who may see what, and exports."""

"""Chen, Li and Zhang's ResNet."""

resources:
  - rights.yaml
  - servers.yaml
images:
  - name: backroom
    newTag: 0.1.0

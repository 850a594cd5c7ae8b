# Edit the image and the settings here, and the same brokers, topic and group in scaler.yaml.
# The model's files come from a ConfigMap that you make, so that changing them restarts nothing:
#   kubectl create configmap siftline-model --from-file=terms.yaml --from-file=references.csv
#   kubectl apply -k docker/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, scaler.yaml]
images:
  - {name: siftline, newName: registry.example.com/siftline, newTag: 0.1.0}
configMapGenerator:
  - name: siftline-settings
    literals:
      - SIFTLINE_BROKERS=kafka.kafka.svc:9092
      - SIFTLINE_INPUT=tickets
      - SIFTLINE_OUTPUT=tickets.labelled
      - SIFTLINE_GROUP=siftline
      - SIFTLINE_REFERENCES_TOPIC=tickets.references
      - SIFTLINE_DICTIONARY=/model/terms.yaml
      - SIFTLINE_REFERENCES=/model/references.csv

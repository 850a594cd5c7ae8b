# Needs KEDA. It never asks for more workers than the topic has partitions.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: siftline
spec:
  scaleTargetRef: {name: siftline}
  minReplicaCount: 2
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Every change moves partitions, so workers leave slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 120}]
  triggers:
    - type: kafka
      metadata:
        bootstrapServers: kafka.kafka.svc:9092
        topic: tickets
        consumerGroup: siftline
        offsetResetPolicy: earliest
        # Waiting events for each worker: about a second of work. Lower scales out sooner, and more often.
        lagThreshold: "50000"

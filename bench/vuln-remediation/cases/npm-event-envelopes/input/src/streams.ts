import v5 from 'uuid/v5';

const NAMESPACE: string = v5('events.example.com', v5.DNS);

export const streamId = (topic: string): string => v5(topic, NAMESPACE);

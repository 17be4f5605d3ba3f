import randomId from 'uuid/v4';
import { streamId } from './streams';

export interface Envelope<T> {
  id: string;
  stream: string;
  correlationId: string;
  payload: T;
}

export function wrap<T>(topic: string, payload: T, cause?: Envelope<unknown>): Envelope<T> {
  return {
    id: randomId(),
    stream: streamId(topic),
    correlationId: cause?.correlationId ?? randomId(),
    payload,
  };
}
